"""Training: what the defaults learn, evaluation, the stopping rule, the output and seeding."""

import copy
import math
import random

import gymnasium as gym
import numpy as np
import pytest
import torch

import actor_critic as ac
from tests.envs import ChainEnv, TransitionRecorder
from tests.helpers import make_agent, parse_output


@pytest.fixture
def run_scripted_loop(monkeypatch, capsys):
    """Run the loop with training returns return_fn(index) and the listed evaluation results."""

    def run(return_fn, results=((0, 0),), episode_length=500, episodes=None, threshold=475):
        agent, remaining_results = make_agent(ChainEnv()), iter(results)

        def run_episode():
            agent.scale.step_count += episode_length
            return return_fn(agent.scale.step_count // episode_length - 1)

        monkeypatch.setattr(ac, "evaluate_policy", lambda *_: next(remaining_results))
        ac.run_training_loop(agent, ChainEnv(), run_episode, episodes, threshold)
        return parse_output(capsys.readouterr().out)

    return run


def test_evaluation_runs_exact_count_and_changes_nothing():
    episode_returns = iter([1, 2, 6])
    env = gym.wrappers.TransformReward(ChainEnv([0, 1]), lambda r: r and next(episode_returns))
    agent = make_agent(env, random_heads=True)
    expected_state = copy.deepcopy(agent.state_dict())
    assert ac.evaluate_policy(agent, env, 3) == pytest.approx((3, (7 / 3) ** 0.5))
    torch.testing.assert_close(agent.state_dict(), expected_state, rtol=0, atol=0)


def test_one_episode_is_followed_by_40_evaluation_episodes(train_and_parse):
    env = TransitionRecorder(ChainEnv())
    _, evaluation = train_and_parse(env, episodes=1)
    assert (evaluation.mean, evaluation.episode_count, evaluation.steps) == (6, 40, 3)
    assert sum(map(len, env.episodes)) == 3 * 41


@pytest.mark.parametrize(
    "first_success, episode_length, episode, episode_count",
    [(0, 500, 10, 40), (5, 500, 15, 40), (800, 500, 810, 202), (0, 1, 2000, 500)],
)
def test_first_evaluation(run_scripted_loop, first_success, episode_length, episode, episode_count):
    progress, (evaluation,) = run_scripted_loop(
        lambda index: 475 * (index >= first_success), [(475, 0)], episode_length
    )
    assert (progress[-1].episode, evaluation.episode_count) == (episode, episode_count)


def test_evaluation_without_margin_is_printed_and_repeated_at_length(run_scripted_loop):
    _, evaluations = run_scripted_loop(lambda _: 500, [(400, 1), (480, 2), (481, 2)])
    actual = [(line.mean, line.episode_count, line.steps / 500) for line in evaluations]
    assert actual == [(400, 40, 10), (480, 80, 20), (481, 160, 40)]


@pytest.mark.parametrize(
    "episode_length, expected_episodes", [(1, 30_000), (29, 1035), (99, 1000), (10_000, 50)]
)
def test_default_run_length(run_scripted_loop, episode_length, expected_episodes):
    progress, _ = run_scripted_loop(float, episode_length=episode_length, threshold=math.inf)
    assert progress[-1].episode == expected_episodes


def test_explicit_episode_count_is_exact_and_logged_at_intervals(run_scripted_loop):
    progress, (evaluation,) = run_scripted_loop(lambda index: index**2, episodes=1203)
    assert [line.episode for line in progress] == [*range(1, 201), *range(300, 1201, 100), 1203]
    assert (progress[12].steps, progress[12].episode_return, progress[12].mean) == (6500, 144, 64.5)
    assert evaluation.steps == 500 * 1203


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
    assert progress[-1].value == (pytest.approx(value, rel=0.02) if value else None)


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


# ---- Learning ----


@pytest.mark.filterwarnings("ignore:.*reward returned by")  # Gymnasium's warning for ArrayReward.
@pytest.mark.parametrize(
    "name",
    [
        *["SparseWalk", "GaussianFeatures", "ContextualBandit", "DistinctIndices", "ArrayReward"],
        *["LargeReward", "TupleState", "DictState", "SmallUnitsCartPole"],
    ],
)
def test_defaults_reach_threshold(train_and_parse, name):
    _, evaluation = train_and_parse(f"{name}-v0")
    assert evaluation.mean >= evaluation.threshold


@pytest.mark.parametrize("seed", range(3))
def test_rare_large_reward_keeps_value_in_range(train_and_parse, seed):
    progress, evaluation = train_and_parse("GoalGrid-v0", seed=seed)
    assert evaluation.mean >= 80
    assert all(-300 < line.value < 300 for line in progress)


def test_cartpole_value_approaches_100(train_and_parse):
    progress, evaluation = train_and_parse(episodes=100)
    assert min(progress[-1].mean, evaluation.mean) >= 475
    assert 80 <= progress[-1].value <= 120


def test_monte_carlo_learns_stochastic_policy(train_and_parse):
    _, evaluation = train_and_parse("Corridor-v0", "reinforce-baseline")
    assert evaluation.mean == pytest.approx(-11.7, abs=2.3)


@pytest.mark.parametrize("method", ac.MONTE_CARLO_METHODS)
def test_monte_carlo_learns_short_episodes(method):
    returns, _ = ac.train("DictState-v0", method, episodes=250)
    assert np.mean(returns[-50:]) > 0.85 * 5


@pytest.mark.parametrize("method", ["average-baseline", "reinforce-baseline"])
def test_baseline_method_learns_cartpole(method, short_evaluation):
    returns, _ = ac.train(method=method, episodes=80)
    assert np.mean(returns[-30:]) > 1.5 * 22  # A uniform policy returns 22.


def test_adam_learns_cartpole():
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    agent = make_agent(env)
    optimizer = torch.optim.Adam(agent.parameters(), lr=0.001)
    assert any(ac.td_episode(agent, env, optimizer=optimizer) == 500 for _ in range(100))
    assert optimizer.state[agent.actor.bias]["step"] == agent.scale.step_count
