"""The training loop: evaluation, the stopping rule, the printed lines and seeding."""

import copy
import random
import weakref

import gymnasium as gym
import numpy as np
import pytest
import torch

import actor_critic as ac
from tests.envs import ChainEnv, ScriptedReturnEnv, TransitionRecorder
from tests.helpers import make_agent


@pytest.fixture
def stub_episodes(monkeypatch):
    """Run each ScriptedReturnEnv episode in one call, without the network, to save time."""

    def run_episode(agent, env, *_):
        env = env.unwrapped
        agent.scale.step_count += env.episode_length
        env.episode_count += 1
        return env.return_fn(env.episode_count - 1)

    def sample_trajectory(agent, env):
        padding = [(None, 0, 0)] * (env.unwrapped.episode_length - 1)
        env.unwrapped.episode_count += 1
        return [*padding, (None, 0, env.unwrapped.return_fn(env.unwrapped.episode_count - 1))]

    monkeypatch.setattr(ac, "td_episode", run_episode)
    monkeypatch.setattr(ac, "sample_trajectory", sample_trajectory)


def test_evaluation_estimates_mean_and_changes_nothing():
    env = ScriptedReturnEnv(lambda i: 3 + (-1) ** i, episode_length=250)
    agent = make_agent(env, random_heads=True)
    expected_state = copy.deepcopy(agent.state_dict())
    assert ac.evaluate_policy(agent, env, 2) == pytest.approx((3, 39**-0.5, 40, False))
    torch.testing.assert_close(agent.state_dict(), expected_state, rtol=0, atol=0)


@pytest.mark.parametrize(
    "episode_length, expected_count", [(1, 10_000), (600, 40), (8000, 25), (300_000, 2)]
)
def test_evaluation_size_is_bounded(episode_length, expected_count, stub_episodes):
    env = ScriptedReturnEnv(float, episode_length=episode_length)
    assert ac.evaluate_policy(None, env, 40).episode_count == expected_count


def test_evaluation_reports_cutoff_in_any_episode(monkeypatch, short_evaluation):
    episode_lengths = iter([10_001, 5])
    monkeypatch.setattr(ac, "sample_trajectory", lambda *_: [(None, 0, 1)] * next(episode_lengths))
    assert ac.evaluate_policy(None, gym.wrappers.TimeLimit(ChainEnv(), 10_001), 2).any_cut_off


def test_evaluation_keeps_no_states(short_evaluation):
    env = ChainEnv([1.0] * 50)
    agent = make_agent(env)
    references, live_counts = [], []

    def count_live_states(_, inputs):
        references.append(weakref.ref(inputs[0]))
        live_counts.append(sum(reference() is not None for reference in references))

    agent.register_forward_pre_hook(count_live_states)
    ac.evaluate_policy(agent, env, 2)
    assert max(live_counts) <= 2


@pytest.mark.parametrize("is_updating", [True, False])
def test_evaluation_freezes_normalizing_wrapper(is_updating, short_evaluation):
    env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
    env.update_running_mean = is_updating
    expected_count = env.obs_rms.count
    ac.evaluate_policy(make_agent(env), gym.Wrapper(env), 2)
    assert (env.obs_rms.count, env.update_running_mean) == (expected_count, is_updating)


def test_evaluation_waits_for_ten_episodes_at_threshold(train_and_parse, stub_episodes):
    _, result = train_and_parse(ScriptedReturnEnv(lambda i: 0 if i < 5 else 5.4, 5))
    assert (result.status, result.steps) == ("Solved", 150)


def test_early_stop_needs_margin_and_failure_backs_off(train_and_parse, stub_episodes):
    # An evaluation has 1,000 episodes, so three standard errors are 0.095.
    env = ScriptedReturnEnv(lambda i: (-1) ** i + (0.09 if i < 1010 else 0.1), 0)
    _, result = train_and_parse(env)
    assert (result.status, result.mean, result.standard_error) == ("Solved", 0.1, 0.0316)
    training_episodes = 10 + 1000 // 4
    assert result.steps == 10 * training_episodes
    assert env.episode_count == training_episodes + 2 * 1000


def test_late_improvement_is_evaluated_promptly(train_and_parse, stub_episodes):
    """The wait depends on the failed evaluation's size, not on the length of the run."""
    env = ScriptedReturnEnv(lambda i: 0 if i < 800 or i == 849 else 500, 475, 500)
    progress, result = train_and_parse(env)
    assert (result.status, progress[-1].episode) == ("Solved", 810 + 40 // 4)


def test_failed_evaluation_doubles_episode_count(train_and_parse, stub_episodes):
    _, result = train_and_parse(ScriptedReturnEnv(lambda i: 0 if i == 49 else 500, 475, 500))
    assert (result.status, result.episode_count) == ("Solved", 80)


@pytest.mark.parametrize("episodes", [None, 20])
def test_rare_failures_are_seldom_solved(train_and_parse, stub_episodes, episodes):
    """The expected return is 450. The false positive rate is under 2%, so 8 of 150 is unlikely."""
    rng = np.random.default_rng(0)
    env = ScriptedReturnEnv(lambda _: 500 * (rng.random() > 0.1), 475, 500)
    statuses = [train_and_parse(env, episodes=episodes)[1].status for _ in range(150)]
    assert statuses.count("Solved") < 8


def test_rare_large_loss_is_not_solved(train_and_parse, stub_episodes):
    rng = np.random.default_rng(0)
    _, result = train_and_parse(
        ScriptedReturnEnv(lambda _: 1 - 100 * (rng.random() < 0.03), 0.5, 1)
    )
    assert result.status == "Not solved"
    assert result.mean == pytest.approx(-2, abs=4 * result.standard_error)


@pytest.mark.parametrize("episode_length, expected_episodes", [(1, 30_000), (29, 1035), (99, 1000)])
def test_default_budget(train_and_parse, stub_episodes, episode_length, expected_episodes):
    progress, result = train_and_parse(ScriptedReturnEnv(lambda _: -100, None, episode_length))
    assert progress[-1].episode == expected_episodes
    assert (result.status, result.mean, progress[-1].bar) == ("Finished", -100, "")


@pytest.mark.parametrize(
    "mean, deviation, threshold, status, episode_count",
    [
        (1.01, 1, 1, "Solved", 334),  # Inconclusive at 40 episodes, so repeated at length.
        (-50_010, 1, -50_000, "Not solved", 40),
        (2e-8, 0, 3e-8, "Not solved", 40),
    ],
)
def test_final_evaluation_has_no_margin(
    train_and_parse, stub_episodes, mean, deviation, threshold, status, episode_count
):
    env = ScriptedReturnEnv(lambda i: mean + deviation * (-1) ** i, threshold, 600)
    _, result = train_and_parse(env, episodes=1)
    assert (result.status, result.mean, result.episode_count) == (status, mean, episode_count)


@pytest.mark.parametrize(
    "rewards, threshold", [([0.3] * 9, 2.7), ([0.3, -0.1, -0.2], 0), ([np.float32(0.7)], 0.7)]
)
def test_threshold_allows_rounding(
    train_and_parse, register_env, short_evaluation, rewards, threshold
):
    progress, result = train_and_parse(
        register_env(lambda: ChainEnv(rewards), reward_threshold=threshold)
    )
    assert (result.status, len(progress)) == ("Solved", 10)


def test_long_run_is_thinned_and_never_interrupted(train_and_parse, stub_episodes):
    env = ScriptedReturnEnv(lambda _: 1, 0)
    progress, result = train_and_parse(env, episodes=5003)
    assert [line.episode for line in progress] == [*range(1, 201), *range(300, 5001, 100), 5003]
    assert env.episode_count == 5003 + result.episode_count


@pytest.mark.parametrize("method", ac.METHODS)
def test_progress_line_fields(train_and_parse, short_evaluation, method):
    progress, _ = train_and_parse(ScriptedReturnEnv(lambda i: i**2, None, 3), method, episodes=13)
    returns = np.arange(13) ** 2
    for episode, line in enumerate(progress, start=1):
        assert (line.episode, line.steps) == (episode, 3 * episode)
        assert line.episode_return == returns[episode - 1]
        assert line.mean == pytest.approx(np.mean(returns[:episode][-10:]), rel=1e-3)
        assert (line.value is not None) == (method in ["td", "reinforce-baseline"])
    assert len(progress) == 13


@pytest.mark.parametrize(
    "returns, threshold, bar_length",
    [([95], 475, 3), ([95, 0], 475, 0), ([900], 475, 15), ([-500, -260], -100, 9)],
)
def test_progress_bar_length(capsys, returns, threshold, bar_length):
    ac.print_progress(returns, 1, None, threshold)
    assert capsys.readouterr().out.count("#") == bar_length


def test_printed_value_is_for_initial_state(train_and_parse, short_evaluation):
    progress, _ = train_and_parse(ChainEnv([1.0, 2.0, 4.0]), gamma=0.5, episodes=200)
    assert progress[-1].value == pytest.approx(3, rel=0.02)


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
