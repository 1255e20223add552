"""The evaluation: its statistics, length, output and false positives."""

import copy
import itertools
import math
from types import SimpleNamespace

import gymnasium as gym
import pytest
import torch

import actor_critic as ac
from tests.benchmark.false_positives import count_early_stops, sample_rare_loss
from tests.envs import ChainEnv, TransitionRecorder
from tests.helpers import make_agent, parse_output, set_stats


@pytest.mark.parametrize("threshold, expected_result", [(-0.01, True), (0.01, False)])
def test_mean_must_exceed_threshold_by_three_standard_errors(capsys, threshold, expected_result):
    episode_returns = itertools.cycle([0, 6])
    env = gym.wrappers.TransformReward(ChainEnv([0, 1]), lambda r: r and next(episode_returns))
    assert ac.evaluate_policy(make_agent(env), env, threshold, 0) is expected_result
    _, (evaluation,) = parse_output(capsys.readouterr().out)
    assert evaluation.mean == 3
    assert evaluation.standard_error == 1
    assert evaluation.threshold == threshold


def test_constant_return_may_equal_threshold():
    assert ac.evaluate_policy(make_agent(ChainEnv()), ChainEnv(), 6, 0)


def test_evaluation_does_not_change_agent():
    agent = make_agent(ChainEnv(), random_heads=True)
    expected_state = copy.deepcopy(agent.state_dict())
    ac.evaluate_policy(agent, ChainEnv(), math.inf, 0)
    torch.testing.assert_close(agent.state_dict(), expected_state, rtol=0, atol=0)


@pytest.mark.parametrize(
    "training_steps, episode_length, episode_count",
    [
        (3, 3, 10),  # At least 10 episodes.
        (2000, 20, 400),  # Four steps per training step.
        (7000, 500, 40),  # At most 20,000 steps.
        (400_000, 300, 67),  # The last episode is completed.
        (400_000, 10_000, 10),
    ],
)
def test_evaluation_length(monkeypatch, capsys, training_steps, episode_length, episode_count):
    monkeypatch.setattr(ac, "sample_trajectory", lambda *_: [(None, 0, 1.0)] * episode_length)
    agent = make_agent(ChainEnv())
    set_stats(agent, training_steps)
    ac.evaluate_policy(agent, ChainEnv(), math.inf, 0)
    _, (evaluation,) = parse_output(capsys.readouterr().out)
    assert evaluation.episode_count == episode_count
    assert evaluation.steps == training_steps


def test_evaluation_is_announced_before_its_first_step(capsys):
    outputs = []

    def record_output(reward):
        outputs.append(capsys.readouterr().out)
        return reward

    env = gym.wrappers.TransformReward(ChainEnv(), record_output)
    ac.evaluate_policy(make_agent(env), env, math.inf, 0)
    assert outputs[0] == "evaluation "


def test_seconds_include_evaluation_and_steps_do_not(monkeypatch, train_and_parse):
    env = TransitionRecorder(ChainEnv())
    fake_time = SimpleNamespace(perf_counter=lambda: 100 + sum(map(len, env.episodes)))
    monkeypatch.setattr(ac, "time", fake_time)  # Each step takes one second.
    _, evaluation = train_and_parse(env, episodes=1)
    assert evaluation.steps == 3
    assert evaluation.seconds == 3 + 10 * 3


@pytest.mark.parametrize(
    "sample_return",
    [sample_rare_loss, lambda rng: rng.normal(8.9, 3)],
    ids=["rare loss", "just below the threshold"],
)
def test_false_positive_rate_is_under_one_percent(sample_return):
    assert count_early_stops(sample_return, 200, seed=0) / 200 < 0.01


def test_mean_above_threshold_stops_early():
    assert count_early_stops(lambda rng: rng.normal(10, 3), 20, seed=0) == 20
