"""Users' environments: data types, thresholds, time limits, closing and rendering."""

import sys
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import Box, Discrete

import actor_critic as ac
from tests.envs import BaseEnv, ChainEnv

pytestmark = pytest.mark.usefixtures("short_evaluation")


class HumanRenderEnv(BaseEnv):
    """Never terminates, and renders in step(), as the "human" mode specifies."""

    metadata = {"render_modes": ["human"], "render_fps": 1000}

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def apply_action(self, action):
        if self.render_mode == "human":
            self.render()
        return action, False

    def render(self):
        print("frame", self.np_random_seed)

    def close(self):
        print("closed")


class ArrayRenderEnv(BaseEnv):
    """Renders only arrays, so a window needs the HumanRendering wrapper."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1000}

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def apply_action(self, action):
        return action, self.step_count == 3

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)


class TextRenderEnv(HumanRenderEnv):
    metadata = {"render_modes": ["ansi"], "render_fps": 1000}


@pytest.mark.parametrize("method", ac.METHODS)
def test_terminal_observation_may_be_outside_space(method):
    env = ChainEnv([1.0, 2.0, 3.0])
    env.observation_space = Discrete(3)  # The terminal observation is 3.
    returns, _ = ac.train(env, method, episodes=2)
    assert returns == [6, 6]


@pytest.mark.parametrize("method", ["td", "reinforce-baseline"])
@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1"])
def test_tensor_observations_and_rewards_give_same_run(env_id, method):
    env = wrappers.TransformObservation(gym.make(env_id), torch.tensor, None)
    returns, _ = ac.train(wrappers.TransformReward(env, torch.tensor), method, episodes=5)
    assert returns == ac.train(env_id, method, episodes=5)[0]


@pytest.mark.parametrize("method", ["td", "reinforce"])
def test_uint8_actions_may_end_at_255(method):
    env = ChainEnv()
    env.action_space = Discrete(2, start=254, dtype=np.uint8)
    _, agent = ac.train(env, method, episodes=1)
    assert {agent.act(0) for _ in range(100)} == {254, 255}


@pytest.mark.parametrize(
    "env, threshold",
    [
        ("MountainCar-v0", -110),
        (gym.make("MountainCar-v0"), -110),
        (gym.make("MountainCar-v0", max_episode_steps=100), None),
        (gym.make("MountainCar-v0", goal_velocity=0.01), None),
        (wrappers.ClipReward(gym.make("MountainCar-v0"), 0, 1), None),
        (gym.make("TupleState-v0"), -9.5),  # The fallback time limit is not a change.
        ("NormalizedCartPole-v0", 475),  # Neither is a wrapper that the entry point adds.
        ("Blackjack-v1", None),
        (ChainEnv(), None),
    ],
)
def test_threshold_applies_only_as_registered(train_and_parse, env, threshold):
    assert train_and_parse(env, episodes=1)[1].threshold == threshold


def test_threshold_may_be_zero_and_arguments_may_be_arrays(train_and_parse, register_env):
    env = gym.make(register_env(ChainEnv, reward_threshold=0, kwargs={"rewards": np.ones(3)}))
    assert train_and_parse(env, episodes=1)[1].threshold == 0


@pytest.mark.parametrize("max_episode_steps, length", [(None, 5), (3, 3), (8, 8)])
def test_fallback_time_limit_is_reported_once(monkeypatch, capsys, max_episode_steps, length):
    monkeypatch.setattr(ac, "MAX_EPISODE_STEPS", 5)
    env = ChainEnv([1.0] * 20)
    env = gym.Wrapper(wrappers.TimeLimit(env, max_episode_steps)) if max_episode_steps else env
    assert ac.train(env, episodes=2)[0] == [length] * 2
    first_line, *other_lines = capsys.readouterr().out.splitlines()
    assert ("max_episode_steps" in first_line) == (max_episode_steps is None)
    assert not any("max_episode_steps" in line for line in other_lines)


def test_only_environments_made_from_id_are_closed(capsys, register_env):
    env = wrappers.TimeLimit(HumanRenderEnv(), 3)
    ac.train(env, episodes=1)
    assert "closed" not in capsys.readouterr().out
    env.action_space = Box(0, 1)
    with pytest.raises(ValueError, match="must be Discrete, not Box"):
        ac.train(register_env(lambda: env))
    assert capsys.readouterr().out == "closed\n"


@pytest.mark.parametrize(
    "kwargs, message",
    [({"render": True}, "render needs an ID"), ({"method": "TD"}, "one of td, .*, not 'TD'")],
)
def test_invalid_argument_is_rejected(kwargs, message):
    with pytest.raises(ValueError, match=message):
        ac.train(HumanRenderEnv(), **kwargs)


@pytest.mark.parametrize("max_episode_steps, frame_count", [(3, 3), (None, 5)])
def test_each_step_is_rendered_once_after_training(
    monkeypatch, capsys, register_env, max_episode_steps, frame_count
):
    monkeypatch.setattr(ac, "MAX_EPISODE_STEPS", 5)
    env_id = register_env(HumanRenderEnv, max_episode_steps=max_episode_steps)
    ac.train(env_id, episodes=1, seed=7, render=True)
    before_evaluation, after_evaluation = capsys.readouterr().out.split("evaluation mean")
    assert "frame" not in before_evaluation
    frames = ["frame 7"] * frame_count
    assert after_evaluation.splitlines()[1:] == ["closed", "closed", *frames, "closed"]


def test_rendering_closes_every_environment(capsys, register_env):
    entry_point = Mock(wraps=HumanRenderEnv, metadata=HumanRenderEnv.metadata)
    ac.train(register_env(entry_point, max_episode_steps=3), episodes=1, render=True)
    assert capsys.readouterr().out.count("closed") == entry_point.call_count


def test_rendering_does_not_change_run(register_env):
    env_id = register_env(HumanRenderEnv, max_episode_steps=20)
    assert ac.train(env_id, episodes=5, render=True)[0] == ac.train(env_id, episodes=5)[0]


@pytest.mark.parametrize("entry_point", [ArrayRenderEnv, lambda **kwargs: ArrayRenderEnv(**kwargs)])
def test_array_frames_reach_window(monkeypatch, register_env, entry_point):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    flip_display = Mock()
    monkeypatch.setattr("pygame.display.flip", flip_display)
    ac.train(register_env(entry_point), episodes=1, render=True)
    assert flip_display.call_count == 5  # Two resets and three steps.


@pytest.mark.parametrize(
    "entry_point, error_type, message",
    [
        (CartPoleEnv, gym.error.DependencyNotInstalled, "pygame is not installed"),
        (ArrayRenderEnv, gym.error.DependencyNotInstalled, "pygame is not installed"),
        (TextRenderEnv, ac.InputError, r"human or rgb_array .* not \['ansi'\]"),
        (lambda: gym.make("CartPole-v1"), TypeError, "render_mode"),
    ],
)
def test_rendering_fails_before_training(
    monkeypatch, capsys, register_env, entry_point, error_type, message
):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(error_type, match=message):
        ac.train(register_env(entry_point), episodes=1, render=True)
    assert "episode" not in capsys.readouterr().out
