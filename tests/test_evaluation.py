"""The evaluation: its statistics, length, output and false positives."""

import copy
import itertools
from functools import partial
from types import SimpleNamespace
from unittest.mock import ANY, Mock

import gymnasium as gym
import pytest
import torch

import actor_critic as ac
from tests.benchmark.false_positives import (
    count_early_stops,
    sample_long_episode,
    sample_short_episode,
)
from tests.envs import ChainEnv, TransitionRecorder
from tests.helpers import make_agent, parse_output


@pytest.mark.parametrize("threshold, expected_result", [(-0.01, True), (0.01, False)])
def test_mean_must_exceed_threshold_by_three_standard_errors(capsys, threshold, expected_result):
    assert ac.check_evaluation([0, 6] * 5, 7, 0, threshold) is expected_result
    _, (evaluation,) = parse_output(capsys.readouterr().out)
    assert evaluation.mean == 3
    assert evaluation.standard_error == 1
    assert evaluation.episode_count == 10
    assert evaluation.steps == 7
    assert evaluation.threshold == threshold


def test_constant_return_may_equal_threshold():
    assert ac.check_evaluation([6] * 10, 7, 0, 6)


def test_evaluate_policy_returns_each_return_without_output(capsys):
    episode_returns = itertools.count(1)
    env = gym.wrappers.TransformReward(ChainEnv([0, 1]), lambda r: r and next(episode_returns))
    assert ac.evaluate_policy(make_agent(env), env) == list(range(1, 11))
    assert capsys.readouterr().out == ""


def test_evaluation_does_not_change_agent():
    agent = make_agent(ChainEnv(), random_heads=True)
    expected_state = copy.deepcopy(agent.state_dict())
    ac.evaluate_policy(agent, ChainEnv())
    torch.testing.assert_close(agent.state_dict(), expected_state, rtol=0, atol=0)


@pytest.mark.parametrize("min_steps, episode_count", [(3, 10), (60, 20), (61, 21)])
def test_evaluation_completes_at_least_ten_episodes(min_steps, episode_count):
    assert ac.evaluate_policy(make_agent(ChainEnv()), ChainEnv(), min_steps) == [6] * episode_count


@pytest.mark.parametrize(
    "episode_length, episodes, expected_min_steps",
    [
        (200, None, 8000),  # Four steps per training step.
        (1000, None, 40_000),
        (10_000, None, 100_000),  # The maximum.
        (200, 10, 8000),
        (1000, 10, 20_000),  # The maximum for the last evaluation.
    ],
)
def test_evaluation_length(monkeypatch, episode_length, episodes, expected_min_steps):
    env = ac.Monitor(ChainEnv())

    def run_episode():
        env.step_count += episode_length
        return 1

    evaluate_policy = Mock(return_value=[1, 1])
    monkeypatch.setattr(ac, "evaluate_policy", evaluate_policy)
    ac.run_training_loop(make_agent(env), env, run_episode, episodes, threshold=1)
    evaluate_policy.assert_called_once_with(ANY, ANY, expected_min_steps)


def test_evaluation_is_announced_first_and_environment_output_splits_no_line(capsys):
    def print_step(reward):
        print("step")
        return reward

    ac.train(gym.wrappers.TransformReward(ChainEnv([1.0]), print_step), episodes=1)
    announcement, *step_lines, evaluation_line = capsys.readouterr().out.splitlines()[-12:]
    assert announcement == "note: evaluating for at least 4 steps, without updates"
    assert step_lines == ["step"] * 10
    assert evaluation_line.startswith("evaluation mean 1 +/- 0 over 10 episodes")


def test_failed_evaluation_adds_no_training_steps(monkeypatch, capsys, register_env):
    monkeypatch.setattr(ac, "FIRST_EVAL_STEP", 0)
    monkeypatch.setattr(ac, "check_evaluation", Mock(side_effect=[False, True]))
    ac.train(register_env(ChainEnv, reward_threshold=6))
    progress, _ = parse_output(capsys.readouterr().out)
    assert [line.steps for line in progress] == list(range(3, 40, 3))


def test_seconds_include_evaluation_and_steps_do_not(monkeypatch, train_and_parse):
    env = TransitionRecorder(ChainEnv())
    fake_time = SimpleNamespace(perf_counter=lambda: 100 + sum(map(len, env.episodes)))
    monkeypatch.setattr(ac, "time", fake_time)  # Each step takes one second.
    _, evaluation = train_and_parse(env, episodes=1)
    assert evaluation.steps == 3
    assert evaluation.seconds == 3 + 10 * 3


@pytest.mark.parametrize(
    "sample_episode",
    [partial(sample_short_episode, failure_probability=0.03), lambda rng: (20, rng.normal(8.9, 3))],
    ids=["rare failure", "just below the threshold"],
)
def test_false_positive_rate_is_under_one_percent(sample_episode):
    assert count_early_stops(sample_episode, threshold=9, run_count=200, seed=0) / 200 < 0.01


@pytest.mark.parametrize("length", [500, 1000])
def test_false_positive_rate_on_long_episodes_is_under_five_percent(length):
    sample_episode = partial(sample_long_episode, failure_probability=0.1, max_length=length)
    assert count_early_stops(sample_episode, 0.95 * length, run_count=200, seed=0) / 200 < 0.05


def test_mean_above_threshold_stops_early():
    assert count_early_stops(lambda rng: (20, rng.normal(10, 3)), 9, run_count=20, seed=0) == 20
