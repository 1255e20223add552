"""ActorCritic and its Normalizer: outputs, batches, statistics and stored agents."""

import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from torch import nn

import actor_critic as ac
from tests.envs import ChainEnv, InPlaceTreeEnv, TransitionRecorder, make_rescaled_cartpole
from tests.helpers import STATS_KEY, compute_gradient, flatten_tensors, make_agent, set_stats


def test_initial_policy_is_uniform_and_value_is_zero():
    agent = make_agent(ChainEnv())
    log_probs, value = agent(0)
    assert log_probs.exp().tolist() == [0.5, 0.5]
    assert value.tolist() == 0
    for parameter in agent.trunk[0].parameters():  # Torch's bound is 1 / sqrt(fan_in).
        assert parameter.abs().max().item() == pytest.approx(0.4 / 4**0.5, rel=0.1)


def test_act_samples_ints_from_policy():
    agent = make_agent(ChainEnv(start=5))
    agent.actor.bias.data = torch.tensor([0.25, 0.75]).log()
    actions = [agent.act(0) for _ in range(1000)]
    assert {type(action) for action in actions} == {int}
    assert np.mean(actions) == pytest.approx(5.75, abs=0.05)


def test_batch_matches_single_states_and_value():
    agent = make_agent(ChainEnv(), random_heads=True)
    set_stats(agent, reward_rms=3)
    log_probs, values = agent(torch.eye(4))
    torch.testing.assert_close(log_probs, torch.stack([agent(state)[0] for state in range(4)]))
    assert values.tolist() == pytest.approx([agent.value(state) for state in range(4)], abs=1e-5)


@pytest.mark.parametrize(
    "space, state, message",
    [
        (Box(0, 1, [2]), 0.5, "state must have shape"),
        (Box(0, 1, [2]), np.zeros((3, 2)), "state must have shape"),
        (Box(0, 1, [2]), torch.zeros(3, 1), "state must have shape"),
        (Discrete(3), [0, 1], "state must have shape"),
        (MultiDiscrete([3, 3]), 1, "state must have shape"),
        (Dict(position=Box(0, 1, [2])), {"position": 0.5}, "cannot reshape array of size 1"),
    ],
)
def test_wrong_state_size_is_rejected(space, state, message):
    agent = ac.ActorCritic(space, Discrete(2))
    with pytest.raises(ValueError, match=message):
        agent(state)


@pytest.mark.parametrize("shape", [(3, 4), (2, 1, 4), (0, 4)])
def test_flatten_state_rejects_batch(shape):
    agent = ac.ActorCritic(Box(0, 1, [4]), Discrete(2))
    with pytest.raises(ValueError, match=r"into shape \(4,\)"):
        agent.flatten_state(torch.zeros(shape))


@pytest.mark.parametrize("shape", [(3, 4), (1, 4), (4, 1)])
def test_flatten_state_accepts_tensor_with_shape_of_space(shape):
    agent = ac.ActorCritic(Box(0, 1, shape), Discrete(2))
    state = torch.rand(shape)
    assert agent.flatten_state(state).tolist() == state.flatten().tolist()


@pytest.mark.parametrize("make_state", [np.zeros, torch.zeros])
def test_flatten_state_returns_copy(make_state):
    state = make_state(3)
    flattened_state = make_agent(InPlaceTreeEnv()).flatten_state(state)
    state += 1
    assert flattened_state.tolist() == [0, 0, 0]


def compute_reference_outputs(parameters, z_scores, value_scale):
    """Return log pi(a|s) for both actions, then V(s), in float64 and without the script's code."""
    hidden = parameters["trunk.0.weight"] @ z_scores + parameters["trunk.0.bias"]
    features = np.tanh((hidden - hidden.mean()) / np.sqrt(hidden.var() + 1e-5))
    logits = parameters["actor.weight"] @ features + parameters["actor.bias"]
    value = parameters["critic.weight"] @ features + parameters["critic.bias"]
    return np.append(logits - np.log(np.exp(logits).sum()), value_scale * value)


def test_gradients_match_finite_differences():
    agent = make_agent(ChainEnv(), random_heads=True)
    set_stats(agent, reward_rms=3)
    z_scores = (np.eye(4)[1] - 0.25) / 0.5**0.5
    parameters = {name: p.detach().double().numpy() for name, p in agent.named_parameters()}
    step_size = 1e-6
    finite_differences = []
    for array in parameters.values():
        for index in np.ndindex(array.shape):
            array[index] += step_size
            upper = compute_reference_outputs(parameters, z_scores, 15)
            array[index] -= 2 * step_size
            lower = compute_reference_outputs(parameters, z_scores, 15)
            array[index] += step_size
            finite_differences.append((upper - lower) / (2 * step_size))

    log_probs, value = agent(1)
    gradients = [compute_gradient(output, agent) for output in (*log_probs, value)]
    np.testing.assert_allclose(np.transpose(gradients), finite_differences, rtol=1e-3, atol=1e-4)


def test_normalizer_is_identity_before_first_update():
    normalizer = ac.Normalizer(Box(-np.inf, np.inf, [2]))
    assert normalizer.normalize_state([-500.0, 0.25]).tolist() == [-500.0, 0.25]
    assert normalizer.get_value_scale() == 1


def test_z_scores_are_clipped_and_keep_double_precision():
    agent = ac.ActorCritic(Box(-np.inf, np.inf, [4], np.float64), Discrete(2))
    for state in [1e9 + 1, 1, 0, 0], [1e9 + 5, 5, 0, 0]:
        agent.update_normalizer(state, 1)
    z_scores = agent.scale.normalize_state(agent.flatten_state([1e9 + 4, -99, 0, 1]))
    assert z_scores.tolist() == [0.5, -10, 0, 10]


@pytest.mark.parametrize("constant, rounding_error", [(0.7, 0), (-1e9 / 3, 0), (0.7, 2e-16)])
def test_float32_copy_of_constant_feature_has_same_value(constant, rounding_error):
    agent = make_agent(make_rescaled_cartpole(), random_heads=True)
    for step in range(5):
        state = np.array([step, -step, step**2, constant + step * rounding_error])
        agent.update_normalizer(state, 1)
    assert agent.value(np.float32(state)) == pytest.approx(agent.value(state), abs=1e-5)


@pytest.mark.parametrize(
    "step_count, reward, expected_scale",
    [(10**12, 1, 10), (10**12, -300, 150), (10**12, np.int8(100), 50), (1, 0, 10 / 2**0.5)],
)
def test_new_value_scale_preserves_value(step_count, reward, expected_scale):
    agent = make_agent(ChainEnv(), random_heads=True)
    set_stats(agent, step_count, reward_rms=2)
    agent.trunk[0].weight.data.zero_()  # V then ignores the states' statistics.
    expected_value = agent.value(1)
    agent.update_normalizer(0, reward)
    assert agent.scale.get_value_scale() == pytest.approx(expected_scale, rel=1e-5)
    assert agent.value(1) == pytest.approx(expected_value, rel=1e-5)


@pytest.mark.parametrize(
    "make_critic",
    [
        lambda: nn.Linear(64, 1, bias=False),
        lambda: nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1)),
        lambda: nn.Sequential(nn.Linear(64, 1), nn.Identity()),
    ],
    ids=["no bias", "two layers", "last module is not Linear"],
)
def test_replaced_critic_preserves_value_and_learns(make_critic):
    env = ChainEnv()
    agent = make_agent(env)
    agent.critic = make_critic()
    agent_copy = copy.deepcopy(agent)
    set_stats(agent_copy)
    expected_value = agent_copy.value(1)
    agent_copy.update_normalizer(0, 100)
    assert agent_copy.scale.get_value_scale() == pytest.approx(50)
    assert agent_copy.value(1) == pytest.approx(expected_value, rel=1e-4)

    for _ in range(150):
        ac.td_episode(agent, env, gamma=1)
    assert agent.value(0) == pytest.approx(6, abs=0.5)


@pytest.mark.parametrize("reward", [1e-7, 1, 1e9])
@pytest.mark.parametrize("method", ["td", "reinforce-baseline"])
def test_first_value_estimate_is_in_reward_units(method, reward, short_evaluation):
    _, agent = ac.train(ChainEnv([reward]), method, episodes=1)
    assert 0 < agent.value(0) < 10 * reward
    _, agent = ac.train(ChainEnv([reward]), method, episodes=100)
    assert agent.value(0) == pytest.approx(reward, rel=0.1)


@pytest.mark.parametrize("first_reward", [5e-324, 1e-160, -1e-60, 1e-40, 1e-31, 1e-29, 1e-20])
@pytest.mark.parametrize("method", ["td", "reinforce-baseline"])
def test_tiny_first_reward_keeps_parameters_finite(method, first_reward, short_evaluation):
    rewards = iter([first_reward] * 4 + [1.0] * 100)
    env = gym.wrappers.TransformReward(ChainEnv([0, 0]), lambda _: next(rewards))
    _, agent = ac.train(env, method, episodes=20)
    assert np.isfinite(flatten_tensors(agent.parameters())).all()
    assert 0 < agent.value(0) < 10


@pytest.mark.parametrize("method", ac.METHODS)
def test_rewards_of_many_magnitudes_keep_parameters_finite(method, short_evaluation):
    _, agent = ac.train("GaussianReward-v0", method, episodes=20)
    assert np.isfinite(flatten_tensors(agent.parameters())).all()
    assert agent.actor.weight.any()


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


def test_units_do_not_change_run_once_normalizer_has_statistics():
    def record_returns(env):
        torch.manual_seed(0)
        agent = make_agent(env)
        env.reset(seed=0)
        for _ in range(2):
            agent.update_normalizer(*env.step(0)[:2])
        return np.array([ac.td_episode(agent, env) for _ in range(10)])

    expected = 1e9 * record_returns(make_rescaled_cartpole())
    assert record_returns(make_rescaled_cartpole(1e-15, 300, 1e9)) == pytest.approx(expected)


@pytest.mark.parametrize("reward_type", [np.float32, torch.tensor])
def test_restored_agent_resumes_identically(tmp_path, reward_type):
    env = gym.make("OffsetState-v0")
    agent = make_agent(env)
    restored_agent = make_agent(env)
    ac.td_episode(agent, env)
    agent.update_normalizer(env.reset()[0], reward_type(3.0))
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
