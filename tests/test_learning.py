"""What the defaults learn."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import actor_critic as ac
from tests.benchmark.runner import run_seed
from tests.helpers import MONTE_CARLO_METHODS, make_agent


@pytest.mark.filterwarnings("ignore:.*reward returned by")  # Gymnasium's warning for ArrayReward.
@pytest.mark.parametrize(
    "name",
    [
        "SparseWalk",
        "GaussianFeatures",
        "ContextualBandit",
        "DistinctIndices",
        "ArrayReward",
        "LargeReward",
        "TupleState",
        "DictState",
        "SmallUnitsCartPole",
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
    assert progress[-1].mean >= 475
    assert evaluation.mean >= 475
    assert 80 <= progress[-1].value <= 120


@pytest.mark.parametrize(
    "patch_name, lr", [("two ReLU layers", None), ("512 units", None), (None, 0.1)]
)
def test_ordinary_edit_learns_cartpole(patch_name, lr):
    assert run_seed(0, patch_name=patch_name, lr=lr, max_steps=30_000).steps_to_threshold < 30_000


def test_monte_carlo_learns_stochastic_policy(train_and_parse):
    _, evaluation = train_and_parse("Corridor-v0", "reinforce-baseline")
    assert evaluation.mean == pytest.approx(-11.7, abs=2.3)


@pytest.mark.parametrize("method", MONTE_CARLO_METHODS)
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
