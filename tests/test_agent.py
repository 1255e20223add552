"""ActorCritic and its Normalizer: outputs, batches, statistics and stored agents."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

import actor_critic as ac
from tests.envs import ChainEnv, InPlaceTreeEnv, TransitionRecorder, make_rescaled_cartpole
from tests.helpers import STATS_KEY, compute_gradient, flatten_tensors, make_agent, set_stats


def test_initial_policy_is_uniform_and_value_is_zero():
    agent = make_agent(ChainEnv())
    log_probs, value = agent(0)
    assert log_probs.exp().tolist() == [0.5, 0.5]
    assert value.tolist() == 0
    for parameter in agent.trunk[0].parameters():  # Torch's bound is 1 / sqrt(fan_in).
        assert parameter.abs().max().item() == pytest.approx(0.6 / 4**0.5, rel=0.1)


def test_act_samples_ints_from_policy():
    agent = make_agent(ChainEnv(start=5))
    agent.actor.bias.data = torch.tensor([0.25, 0.75]).log()
    actions = [agent.act(0) for _ in range(1000)]
    assert {type(action) for action in actions} == {int}
    assert np.mean(actions) == pytest.approx(5.75, abs=0.05)
    torch.manual_seed(1)
    actions = [agent.act(0) for _ in range(40)]
    torch.manual_seed(1)
    assert [agent.act(0) for _ in range(40)] == actions


def test_batch_matches_single_states_and_value():
    agent = make_agent(ChainEnv(), random_heads=True)
    set_stats(agent, reward_rms=3)
    log_probs, values = agent(torch.eye(4))
    torch.testing.assert_close(log_probs, torch.stack([agent(state)[0] for state in range(4)]))
    assert values.tolist() == pytest.approx([agent.value(state) for state in range(4)], abs=1e-5)


@pytest.mark.parametrize(
    "space, state",
    [
        (Box(0, 1, [2]), 0.5),
        (Box(0, 1, [2]), np.zeros((3, 2))),
        (Box(0, 1, [2]), torch.zeros(3, 1)),
        (Discrete(3), [0, 1]),
        (MultiDiscrete([3, 3]), 1),
        (Dict(position=Box(0, 1, [2])), {"position": 0.5}),
    ],
)
def test_wrong_state_size_is_rejected(space, state):
    agent = ac.ActorCritic(space, Discrete(2))
    with pytest.raises(ValueError, match="state must have"):
        agent(state)


@pytest.mark.parametrize("get_output", [lambda log_probs, _: log_probs[1], lambda _, value: value])
def test_gradient_matches_finite_differences(get_output):
    agent = make_agent(ChainEnv(), random_heads=True)
    set_stats(agent, reward_rms=0.2)
    finite_differences = []
    for weight in (weight for tensor in agent.parameters() for weight in tensor.data.view(-1)):
        weight += 0.002
        upper = get_output(*agent(0)).item()
        weight -= 0.004
        finite_differences.append((upper - get_output(*agent(0)).item()) / 0.004)
        weight += 0.002
    gradient = compute_gradient(get_output(*agent(0)), agent)
    np.testing.assert_allclose(gradient, finite_differences, atol=1e-3)


def test_normalizer_is_identity_before_first_update():
    normalizer, state = ac.Normalizer(2), torch.tensor([-500.0, 0.25])
    assert normalizer.normalize_state(state).tolist() == state.tolist()
    assert normalizer.get_value_scale() == 1


def test_state_updates_alone_leave_value_scale_at_one():
    normalizer = ac.Normalizer(1)
    for state in torch.rand(3, 1):
        normalizer.update_state_stats(state)
    assert normalizer.get_value_scale() == 1


def test_flattened_state_keeps_double_precision():
    agent = ac.ActorCritic(Box(0, 2e9, [1], np.float64), Discrete(2))
    assert agent.flatten_state([1e9 + 1]).tolist() == [1e9 + 1]


def test_z_scores_are_clipped():
    normalizer = ac.Normalizer(4)
    for state in [1.0, 1, 7, 7], [5.0, 5, 7, 7]:
        normalizer.update_state_stats(torch.tensor(state))
    assert normalizer.normalize_state(torch.tensor([4, -99, 7, 8])).tolist() == [0.5, -10, 0, 10]


def test_value_scale_is_bounded_below_by_latest_reward():
    agent = make_agent(ChainEnv())
    set_stats(agent, reward_rms=2)
    for reward, expected_scale in (1.0, 10), (-300.0, 150):
        agent.scale.update_reward_stats(reward)
        assert agent.scale.get_value_scale() == pytest.approx(expected_scale)


@pytest.mark.filterwarnings("ignore:.*share an object")
@pytest.mark.parametrize("method", ["td", "reinforce"])
def test_statistics_cover_every_training_step(method, short_evaluation):
    env = TransitionRecorder(InPlaceTreeEnv())
    _, agent = ac.train(env, method, episodes=10)
    transitions = [transition for episode in env.episodes for transition in episode]
    states, _, rewards = zip(*transitions[:30], strict=True)
    expected = 30, np.mean(np.square(rewards)), np.mean(states, axis=0), np.var(states, axis=0)
    for actual, expected_statistic in zip(agent.state_dict()[STATS_KEY], expected, strict=True):
        assert actual == pytest.approx(expected_statistic, abs=1e-6)


@pytest.mark.parametrize("method", ac.METHODS)
def test_units_do_not_change_actions(method, short_evaluation):
    def record_actions(env):
        recorder = TransitionRecorder(env)
        ac.train(recorder, method, episodes=10)
        return [transition.action for episode in recorder.episodes for transition in episode]

    expected = record_actions(make_rescaled_cartpole())
    assert record_actions(make_rescaled_cartpole(1e-15, 300, 1e9)) == expected


def test_user_adam_loop_learns():
    """A user's own loop never updates the normalizer."""
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    agent = make_agent(env)
    optimizer = torch.optim.Adam(agent.parameters(), 0.003)
    lengths = []
    for _ in range(100):
        states, actions, _ = zip(*ac.sample_trajectory(agent, env), strict=True)
        log_probs, values = agent(torch.stack(states).float())
        advantages = torch.arange(len(states), 0, -1) / 20 - values
        actor_loss = -advantages.detach() * log_probs[range(len(states)), actions]
        optimizer.zero_grad()
        (actor_loss + advantages**2).mean().backward()
        optimizer.step()
        lengths.append(len(states))
    assert np.mean(lengths[-30:]) > 2 * 22  # A uniform policy returns 22.


def test_restored_agent_resumes_identically(tmp_path):
    env = gym.wrappers.TransformReward(gym.make("OffsetState-v0"), np.float32)
    agent, restored_agent = make_agent(env), make_agent(env)
    ac.td_episode(agent, env)
    torch.save(agent.state_dict(), tmp_path / "agent.pt")
    restored_agent.load_state_dict(torch.load(tmp_path / "agent.pt"))

    def resume_training(agent):
        torch.manual_seed(1)
        env.reset(seed=1)
        ac.td_episode(agent, env)
        return flatten_tensors(agent.parameters()).tolist(), agent.state_dict()[STATS_KEY]

    assert resume_training(restored_agent) == resume_training(agent)


def test_version_2_state_dict_loads_and_balances():
    """Changing the network's shape fails this test, because stored agents no longer fit."""
    env = gym.make("CartPole-v1")
    agent = make_agent(env)
    state_dict = torch.load(Path(__file__).with_name("agent-v2.pt"))
    agent.load_state_dict(state_dict)
    torch.testing.assert_close(agent.state_dict(), state_dict, rtol=0, atol=0)

    log_probs, value = agent([0.1, -0.2, 0.03, 0.1])
    expected = [-5.3375, -0.00481944, 5 * 19.4507]  # From version 2, where the value scale is 5.
    assert [*log_probs.tolist(), value.item()] == pytest.approx(expected, rel=1e-4)
    state, _ = env.reset(seed=0)
    for _ in range(450):
        state, _, terminated, _, _ = env.step(agent.act(state))
        assert not terminated
