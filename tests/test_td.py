"""td_episode follows the equations."""

import copy

import numpy as np
import pytest
import torch

import actor_critic as ac
from tests.envs import ChainEnv, TransitionRecorder
from tests.helpers import compute_gradient, flatten_tensors, make_agent, set_stats


@pytest.mark.parametrize("terminated, truncated", [(True, False), (False, True), (True, True)])
def test_td_update_matches_equations(terminated, truncated):
    lr = 0.002  # The step size limit stays inactive.
    gamma = 0.9
    value_scale = 50
    env = TransitionRecorder(ChainEnv([3.0, -90.0, 0.0, 20.0], terminated, truncated, start=5))
    agent = make_agent(env, random_heads=True)
    set_stats(agent, reward_rms=value_scale / 5)
    snapshots = [copy.deepcopy(agent)]
    optimizer = torch.optim.SGD(agent.parameters(), lr)
    optimizer.register_step_post_hook(lambda *_: snapshots.append(copy.deepcopy(agent)))
    for parameter in agent.parameters():  # Stale gradients must not reach the first update.
        parameter.grad = torch.ones_like(parameter)
    assert ac.td_episode(agent, env, gamma=gamma, optimizer=optimizer) == -67

    assert len(snapshots) == 5
    for state, action, reward in env.episodes[0]:
        before, after = snapshots[state : state + 2]
        log_probs, value = before(state)
        next_value = 0 if terminated and state == 3 else before.value(state + 1)
        delta = reward + gamma * next_value - value.item()
        alpha = lr / value_scale
        beta = 2 * lr / value_scale**2
        expected = alpha * delta * compute_gradient(log_probs[action - 5], before)
        expected += beta * delta * compute_gradient(value, before)
        change = flatten_tensors(after.parameters()) - flatten_tensors(before.parameters())
        np.testing.assert_allclose(change, expected, rtol=1e-3, atol=2e-7)


def test_large_reward_gives_bounded_update_before_scale_changes():
    env = ChainEnv([-100.0], terminated=False, truncated=True)
    agent = make_agent(env)
    set_stats(agent)  # The reward raises the value scale from 5 to 50.
    agent.critic.bias.data += 2  # V = 10 in every state.
    lr = 0.01
    ac.td_episode(agent, env, lr, gamma=0.5)
    delta = -100 + 0.5 * 10 - 10
    assert agent.actor.bias.min().item() == pytest.approx(lr * delta / 50 * 0.5)
    assert 50 * agent.critic.bias.item() == pytest.approx(5 * (2 + lr * 2 * delta / 50**2 * 5))


def test_default_learning_rate():
    env = ChainEnv([7.0])
    agent = make_agent(env)
    set_stats(agent, reward_rms=7)
    ac.td_episode(agent, env)
    assert agent.critic.bias.item() == pytest.approx(2 * 0.007 / 5, rel=1e-3)


@pytest.mark.parametrize("is_trunk_frozen", [False, True])
@pytest.mark.parametrize(
    "lr_ratios",  # The lr of the trunk, actor and critic, as multiples of max_lr.
    [(0.9, 0.9, 0.9), (1.1, 1.1, 1.1), (0.5, 0.1, 50), (50, 3, 0.5)],
    ids=["inactive", "active", "active in last group", "inactive in last group"],
)
def test_step_size_is_minimum_of_lr_and_polyak_step_size(lr_ratios, is_trunk_frozen):
    agent = make_agent(ChainEnv(), random_heads=True)
    agent.trunk.requires_grad_(not is_trunk_frozen)
    log_probs, value = agent(0)
    delta = 3 - value
    (delta**2 - delta.detach() * log_probs[0]).backward()
    gradients = {p: p.grad.clone() for p in agent.parameters() if p.requires_grad}
    max_lr = 2 * delta.item() ** 2 / np.sum(flatten_tensors(gradients.values()) ** 2)
    groups = []
    expected = []
    for module, ratio in zip([agent.trunk, agent.actor, agent.critic], lr_ratios, strict=True):
        groups.append({"params": module.parameters(), "lr": ratio * max_lr})
        expected += [p - min(ratio, 1) * max_lr * gradients.get(p, 0) for p in module.parameters()]
    optimizer = torch.optim.SGD(groups)

    ac.limit_step_size(optimizer, delta**2)
    optimizer.step()
    torch.testing.assert_close(list(agent.parameters()), expected)
    assert [group["lr"] for group in optimizer.param_groups] == [r * max_lr for r in lr_ratios]


@pytest.mark.parametrize("lr", [0.1, 9e29])
def test_limited_step_moves_linear_critic_exactly_to_target(lr):
    env = ChainEnv([7.0])
    agent = make_agent(env)
    set_stats(agent)
    ac.td_episode(agent, env, optimizer=torch.optim.SGD(agent.critic.parameters(), lr))
    assert agent.value(0) == pytest.approx(7, rel=1e-5)


@pytest.mark.parametrize("kwargs, gamma", [({}, 0.99), ({"gamma": 0.5}, 0.5)])
def test_critic_converges_to_true_values(kwargs, gamma):
    env = ChainEnv([1.0, 2.0, 3.0])
    agent = make_agent(env)
    for _ in range(300):
        ac.td_episode(agent, env, **kwargs)
    expected = [1 + gamma * 2 + gamma**2 * 3, 2 + gamma * 3, 3]
    assert [agent.value(state) for state in range(3)] == pytest.approx(expected, abs=0.02)


def test_actions_are_sampled_from_policy():
    env = TransitionRecorder(ChainEnv([1.0] * 400, start=-1))
    agent = make_agent(env)
    agent.actor.bias.data = torch.tensor([0.25, 0.75]).log()
    ac.td_episode(agent, env, lr=0)
    assert np.mean([action for _, action, _ in env.episodes[0]]) == pytest.approx(-0.25, abs=0.07)


def test_zero_rewards_change_no_parameters():
    env = ChainEnv([0.0, 0.0])
    agent = make_agent(env)
    expected = flatten_tensors(agent.parameters())
    ac.td_episode(agent, env)
    np.testing.assert_array_equal(flatten_tensors(agent.parameters()), expected)


def test_frozen_trunk_stays_fixed_while_heads_learn():
    env = ChainEnv()
    agent = make_agent(env)
    agent.trunk.requires_grad_(False)
    expected = flatten_tensors(agent.trunk.parameters())
    for _ in range(200):
        ac.td_episode(agent, env, gamma=1)
    np.testing.assert_array_equal(flatten_tensors(agent.trunk.parameters()), expected)
    assert agent.value(0) == pytest.approx(6, abs=0.1)
    assert agent.actor.weight.any()
