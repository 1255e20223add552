"""The training loop: when it evaluates and stops, what it prints, and seeding."""

import math
import random

import gymnasium as gym
import numpy as np
import pytest
import torch

import actor_critic as ac
from tests.benchmark.ablations import load_script
from tests.envs import ChainEnv, TransitionRecorder
from tests.helpers import make_agent, parse_output


@pytest.fixture
def run_scripted_loop(monkeypatch, capsys):
    """Run the loop with training returns return_fn(index) and the listed evaluation results.

    Return the progress lines, and the number of the episode that preceded each evaluation.
    """

    def run(return_fn, results=(False,), episode_length=500, episodes=None, threshold=475):
        env = ac.Monitor(ChainEnv())
        evaluated_episodes = []

        def run_episode():
            env.step_count += episode_length
            return return_fn(env.step_count // episode_length - 1)

        def evaluate_policy(*_):
            evaluated_episodes.append(env.step_count // episode_length)
            return [500, 500] if results[len(evaluated_episodes) - 1] else [0, 0]

        monkeypatch.setattr(ac, "evaluate_policy", evaluate_policy)
        ac.run_training_loop(make_agent(env), env, run_episode, episodes, threshold)
        progress, _ = parse_output(capsys.readouterr().out)
        return progress, evaluated_episodes

    return run


@pytest.mark.parametrize(
    "first_success, episode_length, episode",
    [(0, 500, 10), (5, 500, 15), (800, 500, 810), (0, 1, 2000)],
)
def test_first_evaluation(run_scripted_loop, first_success, episode_length, episode):
    progress, evaluated_episodes = run_scripted_loop(
        lambda index: 475 * (index >= first_success), [True], episode_length
    )
    assert progress[-1].episode == episode
    assert evaluated_episodes == [episode]


def test_failed_evaluation_is_repeated_after_a_quarter_more_steps(run_scripted_loop):
    _, evaluated_episodes = run_scripted_loop(lambda _: 500, [False, False, False, True])
    assert evaluated_episodes == [10, 13, 17, 22]


@pytest.mark.parametrize(
    "episode_length, expected_episodes", [(1, 30_000), (29, 1035), (99, 1000), (10_000, 50)]
)
def test_default_run_length(run_scripted_loop, episode_length, expected_episodes):
    progress, _ = run_scripted_loop(float, episode_length=episode_length, threshold=math.inf)
    assert progress[-1].episode == expected_episodes


def test_explicit_episode_count_is_exact_and_logged_at_intervals(run_scripted_loop):
    progress, evaluated_episodes = run_scripted_loop(lambda index: index**2, episodes=1203)
    assert [line.episode for line in progress] == [*range(1, 1001), *range(1020, 1201, 20), 1203]
    assert progress[12].steps == 6500
    assert progress[12].episode_return == 144
    assert progress[12].mean == 64.5
    assert evaluated_episodes == [1203]


@pytest.mark.parametrize(
    "env, episodes, expects_note",
    [
        (gym.make("CartPole-v1", render_mode="rgb_array"), None, True),
        (gym.make("CartPole-v1", render_mode="rgb_array"), 1, False),
        (gym.make("CartPole-v1"), None, False),
    ],
)
def test_opening_notes(monkeypatch, capsys, env, episodes, expects_note):
    monkeypatch.setattr(ac, "MAX_STEPS", 1)
    ac.train(env, episodes=episodes)
    opening_text, _ = capsys.readouterr().out.split("episode 1 ")
    assert opening_text.startswith("note: mean is of the last 10 returns; V(s0) is")
    assert ("no threshold applies; set episodes" in opening_text) == expects_note


def test_steps_are_counted_without_normalizer(capsys):
    _, agent = load_script("no normalizer update").train(ChainEnv(), episodes=3)
    progress, (evaluation,) = parse_output(capsys.readouterr().out)
    assert agent.scale.step_count == 0
    assert [line.steps for line in progress] == [3, 6, 9]
    assert evaluation.steps == 9


def test_training_uses_one_thread():
    torch.set_num_threads(2)
    ac.train(ChainEnv(), episodes=1)
    assert torch.get_num_threads() == 1


@pytest.mark.parametrize(
    "returns, threshold, bar_length",
    [([95], 475, 3), ([900], 475, 15), ([-500, -260], -100, 9), ([95], math.inf, 0)],
)
def test_progress_bar_length(capsys, returns, threshold, bar_length):
    ac.print_progress(returns, 1, 0, threshold)
    assert capsys.readouterr().out.count("#") == bar_length


@pytest.mark.parametrize("method, value", [("td", 3), ("reinforce-baseline", 3), ("reinforce", 0)])
def test_printed_value_is_for_initial_state(train_and_parse, method, value):
    progress, _ = train_and_parse(ChainEnv([1.0, 2.0, 4.0]), method, gamma=0.5, episodes=200)
    assert progress[-1].value == pytest.approx(value, rel=0.02)


def test_seed_reaches_every_generator_independently(register_env, short_evaluation):
    samples = []

    class RandomSourcesEnv(ChainEnv):
        def __init__(self):
            super().__init__([1.0])
            self.initial_samples = [np.random.random(), random.random(), torch.rand(1).item()]

        def close(self):
            sources = self, self.observation_space, self.action_space
            samples.append([*self.initial_samples, *(x.np_random.random() for x in sources)])

    for seed in 3, np.int64(3), 0, 2**70:
        ac.train(register_env(RandomSourcesEnv), episodes=1, seed=seed)
    assert samples[0] == samples[1]
    assert len(np.unique(samples)) == 3 * 6


@pytest.mark.parametrize("method", ["td", "reinforce"])
def test_seed_determines_run_and_initial_states_differ(method, short_evaluation):
    def record_states(seed):
        env = TransitionRecorder(gym.make("CartPole-v1"))
        ac.train(env, method, episodes=5, seed=seed)
        return [[tuple(state) for state, _, _ in episode] for episode in env.episodes if episode]

    assert record_states(7) == record_states(7)
    assert len({episode[0] for episode in record_states(7) + record_states(8)}) == 2 * (5 + 2)
