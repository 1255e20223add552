"""The Monte Carlo methods follow the equations."""

import copy

import numpy as np
import pytest
import torch

import actor_critic as ac
from tests.envs import ChainEnv, InPlaceTreeEnv, TransitionRecorder
from tests.helpers import (
    MONTE_CARLO_METHODS,
    compute_gradient,
    flatten_tensors,
    make_agent,
    set_stats,
)

GAMMA = 0.8
VALUE_SCALE = 5


def compute_rewards_to_go(episode):
    rewards = [reward for _, _, reward in episode]
    return [rewards[t:] @ GAMMA ** np.arange(len(rewards) - t) for t in range(len(rewards))]


def compute_update(agent, env, method, past_returns):
    """Run one episode on a copy of the agent, with SGD at lr=1. Return the parameters' change."""
    updated_agent = copy.deepcopy(agent)
    optimizer = torch.optim.SGD(updated_agent.parameters(), lr=1)
    for parameter in updated_agent.parameters():  # Stale gradients must not reach the update.
        parameter.grad = torch.ones_like(parameter)
    episode_return = ac.run_monte_carlo_episode(
        updated_agent, env, method, GAMMA, optimizer, past_returns
    )
    assert episode_return == sum(reward for _, _, reward in env.episodes[-1])
    return flatten_tensors(updated_agent.parameters()) - flatten_tensors(agent.parameters())


@pytest.mark.parametrize("past_returns", [[], list(range(14))])
@pytest.mark.parametrize("terminated", [True, False])
@pytest.mark.parametrize("method", MONTE_CARLO_METHODS)
def test_update_matches_equations(method, terminated, past_returns):
    env = TransitionRecorder(ChainEnv([3.0, -9.0, 0.0, 2.0], terminated, not terminated, start=5))
    agent = make_agent(env, random_heads=True)
    set_stats(agent)
    updated_past_returns = list(past_returns)
    update = compute_update(agent, env, method, updated_past_returns)

    G = compute_rewards_to_go(env.episodes[0])
    assert updated_past_returns == pytest.approx([*past_returns, G[0]])
    expected = 0
    for t, (state, action, _) in enumerate(env.episodes[0]):
        log_probs, value = agent(state)
        advantage = G[t] - value.item()
        weight = {
            "reinforce": G[0],
            "average-baseline": G[0] - (8.5 if past_returns else 0),  # The mean of the last 10.
            "reward-to-go": GAMMA**t * G[t],
            "reinforce-baseline": GAMMA**t * advantage,
        }[method]
        expected += weight * compute_gradient(log_probs[action - 5], agent)
        if method == "reinforce-baseline":
            expected += 2 * advantage / VALUE_SCALE * compute_gradient(value, agent) / len(G)
    np.testing.assert_allclose(update, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("method", MONTE_CARLO_METHODS)
def test_expected_update_is_exact_policy_gradient(method):
    env = TransitionRecorder(InPlaceTreeEnv())
    agent = make_agent(env)
    set_stats(agent)
    agent.actor.weight.data.normal_(std=0.05)
    agent.critic.bias.data += 2  # A baseline must add no bias.
    trajectories = {}
    for _ in range(200):
        update = compute_update(agent, env, method, [4.0])
        trajectories[tuple(action for _, action, _ in env.episodes[-1])] = env.episodes[-1], update
    assert len(trajectories) == 8

    J = 0
    expected_update = 0
    for episode, update in trajectories.values():
        probability = sum(agent(state)[0][action] for state, action, _ in episode).exp()
        J += probability * compute_rewards_to_go(episode)[0]
        expected_update += probability.item() * update
    exact_gradient = compute_gradient(J, agent)
    assert np.linalg.norm(exact_gradient) > 0.1
    theta = slice(-(ac.HIDDEN_SIZE + 1))  # All parameters except the critic's head.
    np.testing.assert_allclose(expected_update[theta], exact_gradient[theta], atol=1e-4)


def test_gradient_is_for_sampling_policy():
    """The normalizer must not change between sampling and the forward pass of the update."""
    env = TransitionRecorder(ChainEnv([1.0, -1.0]))
    agent = make_agent(env, random_heads=True)
    set_stats(agent, step_count=1)
    update = compute_update(agent, env, "reinforce", [])
    log_probability = sum(agent(state)[0][action] for state, action, _ in env.episodes[0])
    expected = (1 - GAMMA) * compute_gradient(log_probability, agent)
    np.testing.assert_allclose(update, expected, atol=1e-5)


def test_average_baseline_cancels_repeated_return(short_evaluation):
    _, agent = ac.train(ChainEnv(), "average-baseline", episodes=2)
    assert not agent.actor.bias.grad.any()


@pytest.mark.parametrize("lr, step_size", [(None, 0.003), (0.02, 0.02)])
def test_first_step_has_size_lr_and_is_larger_for_critic(lr, step_size, short_evaluation):
    _, agent = ac.train(ChainEnv([0.2]), "reinforce-baseline", lr, episodes=1)
    assert agent.actor.bias.abs().tolist() == pytest.approx([step_size] * 2)
    assert agent.critic.bias.item() == pytest.approx(10 * step_size)  # The reward keeps c at 1.


@pytest.mark.parametrize(
    "method, weight_decay", list(zip(MONTE_CARLO_METHODS, [1, 0, 1, 0], strict=True))
)
def test_weight_decay_applies_only_without_baseline(method, weight_decay):
    agent = make_agent(ChainEnv())
    agent.added_layer = torch.nn.Linear(2, 2)  # The optimizer must include a user's layers too.
    expected = (1 - 0.1 * weight_decay) * flatten_tensors(agent.parameters())
    for parameter in agent.parameters():
        parameter.grad = torch.zeros_like(parameter)
    ac.make_monte_carlo_optimizer(agent, method, 0.1).step()
    np.testing.assert_allclose(flatten_tensors(agent.parameters()), expected, rtol=1e-5)
