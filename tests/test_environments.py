"""Users' environments: spaces, rewards, wrappers, time limits, closing and rendering."""

import re
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence

import actor_critic as ac
from tests.envs import BaseEnv, ChainEnv, DictStateEnv, ScriptedReturnEnv


class StepBonusWrapper(gym.Wrapper):
    def step(self, action):
        state, reward, *flags_and_info = super().step(action)
        return state, reward + 0.9, *flags_and_info


class CustomObservationWrapper(gym.ObservationWrapper):
    def observation(self, observation):
        return observation / 2


class SelfTruncatingEnv(BaseEnv):
    def __init__(self, episode_length):
        self.episode_length = episode_length

    def step(self, action):
        self.step_count += 1
        return 0, 1.0, False, self.step_count == self.episode_length, {}


class ResetWithoutInfoEnv(BaseEnv):
    observation_space = Box(0, 1, (2,))

    def reset(self, *, seed=None, options=None):
        return np.float32([0, 1])  # Unpacking this into a state and an info succeeds.


class HumanRenderEnv(DictStateEnv):
    """Renders only when render() is called."""

    metadata = {"render_modes": ["human"], "render_fps": 1000}

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def render(self):
        print("frame")

    def close(self):
        print("closed")


class RgbArrayRenderEnv(HumanRenderEnv):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 1000}

    def render(self):
        super().render()
        return np.zeros((40, 40, 3), np.uint8)


@pytest.fixture(autouse=True)
def disable_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")


@pytest.mark.filterwarnings("ignore:.*reward returned by")  # Gymnasium's warning for ArrayReward.
@pytest.mark.parametrize(
    "name",
    [
        *["SparseWalk", "GaussianFeatures", "ContextualBandit", "DistinctIndices", "ArrayReward"],
        *["LargeReward", "TupleState", "DictState", "NormalizedCartPole"],
    ],
)
def test_defaults_solve_environment(train_and_parse, name):
    assert train_and_parse(f"{name}-v0")[1].status == "Solved"


def test_stochastic_optimal_policy_is_evaluated_by_sampling(train_and_parse):
    _, result = train_and_parse("Corridor-v0", "reinforce-baseline")
    assert (result.status, result.mean) == ("Solved", pytest.approx(-11.7, abs=2.3))


@pytest.mark.parametrize(
    "env_id", ["FrozenLake-v1", "Taxi-v4", "Blackjack-v1", "CliffWalking-v1", "Acrobot-v1"]
)
def test_gymnasium_environment_runs(env_id, short_evaluation):
    env = gym.make(env_id, max_episode_steps=50)
    _, agent = ac.train(env, episodes=1)
    assert agent.act(env.reset()[0]) in env.action_space


@pytest.mark.parametrize("method", ["td", "reinforce"])
def test_uint8_actions_may_end_at_255(method, short_evaluation):
    env = ChainEnv()
    env.action_space = Discrete(2, start=254, dtype=np.uint8)
    _, agent = ac.train(env, method, episodes=1)
    assert {agent.act(0) for _ in range(100)} == {254, 255}


def test_object_and_id_give_same_run(train_and_parse, short_evaluation):
    progress, result = train_and_parse(gym.make("DictState-v0"))
    assert result.status == "Solved"
    assert progress == train_and_parse("DictState-v0")[0]


@pytest.mark.parametrize(
    "wrap_env", [wrappers.NormalizeReward, StepBonusWrapper, lambda e: wrappers.ClipReward(e, 0, 1)]
)
def test_reward_wrapper_disables_threshold(wrap_env, capsys, short_evaluation):
    env = wrap_env(gym.make("MountainCar-v0"))
    ac.train(wrappers.RecordEpisodeStatistics(env), episodes=1)
    note, _, result_line = capsys.readouterr().out.splitlines()
    assert f"{env.class_name()} may change rewards" in note
    assert result_line.startswith("Finished")


@pytest.mark.parametrize(
    "wrap_env",
    [
        wrappers.RecordEpisodeStatistics,
        wrappers.NormalizeObservation,
        wrappers.TimeAwareObservation,
        CustomObservationWrapper,
    ],
)
def test_other_wrappers_keep_threshold(wrap_env, train_and_parse, short_evaluation):
    assert (
        train_and_parse(wrap_env(gym.make("MountainCar-v0")), episodes=1)[1].status == "Not solved"
    )


def test_registered_threshold_overrides_inner_one(train_and_parse, register_env, short_evaluation):
    def make_shaped_env():
        env = StepBonusWrapper(gym.make("MountainCar-v0"))
        assert env.spec.reward_threshold == -110  # The wrapper now caches the inner spec.
        return env

    for threshold, status in (-30, "Solved"), (-10, "Not solved"):
        env_id = register_env(make_shaped_env, reward_threshold=threshold)
        assert train_and_parse(env_id, episodes=1)[1].status == status


@pytest.mark.parametrize(
    "episode_length, max_episode_steps, status, mean",
    [
        (10_500, None, "Finished", 10_001),
        (10_000, None, "Not solved", 10_000),
        (10_500, 20_000, "Solved", 10_500),
    ],
)
def test_fallback_time_limit_withholds_result(
    capsys, register_env, short_evaluation, episode_length, max_episode_steps, status, mean
):
    env_id = register_env(
        lambda: SelfTruncatingEnv(episode_length),
        reward_threshold=10_400,
        max_episode_steps=max_episode_steps,
    )
    ac.train(env_id, "reinforce", episodes=1)
    first_line, *_, last_line = capsys.readouterr().out.splitlines()
    assert last_line.startswith(f"{status}: evaluation mean {mean} ")
    for line in first_line, last_line:
        assert ("max_episode_steps" in line) == (status == "Finished")


def test_only_environments_made_from_id_are_closed(capsys, register_env, short_evaluation):
    ac.train(HumanRenderEnv(), episodes=1)
    assert "closed" not in capsys.readouterr().out
    invalid_env = HumanRenderEnv()
    invalid_env.action_space = MultiBinary(2)
    with pytest.raises(ValueError, match="must be Discrete"):
        ac.train(register_env(lambda: invalid_env))
    assert capsys.readouterr().out == "closed\n"


@pytest.mark.parametrize(
    "env, kwargs, message",
    [
        (ChainEnv, {}, "must be an ID, module:ID or a gymnasium.Env, not <class"),
        (ChainEnv(), {"render": True}, "render=True needs an ID"),
        (ChainEnv(), {"method": "TD"}, "method must be one of td, reinforce, .*, not 'TD'"),
    ],
)
def test_invalid_argument_is_rejected(env, kwargs, message):
    with pytest.raises(ValueError, match=message):
        ac.train(env, **kwargs)


def test_reset_without_info_is_rejected():
    with pytest.warns(match="not a tuple"), pytest.raises(ValueError, match=r"reset\(\) must"):
        ac.train(ResetWithoutInfoEnv())


@pytest.mark.parametrize("reward", [np.nan, np.inf, np.ones(2)])
@pytest.mark.parametrize("first_invalid_episode", [0, 2])  # In training, and in evaluation.
def test_invalid_reward_is_rejected(reward, first_invalid_episode):
    env = ScriptedReturnEnv(lambda i: 1 if i < first_invalid_episode else reward)
    with pytest.raises(ValueError, match=re.escape(f"one finite number, not {reward}")):
        ac.train(env, episodes=1)


@pytest.mark.parametrize("space", [Box(0, 1, [2]), MultiDiscrete([2, 3]), MultiBinary(2)])
def test_suggested_action_wrapper_works(space, short_evaluation):
    env = ChainEnv()
    env.action_space = space
    with pytest.raises(ValueError, match=f"must be Discrete, not {type(space).__name__}") as error:
        ac.train(env)
    names = {"env": env, "actions": [space.sample() for _ in range(3)], "Discrete": Discrete}
    suggestion = re.search(r"TransformAction.*", str(error.value))[0]
    wrapped_env = eval(suggestion, names | {"TransformAction": wrappers.TransformAction})
    assert ac.train(wrapped_env, episodes=1)[0] == [6]


@pytest.mark.parametrize("space", [Sequence(Discrete(2)), Dict(mission=gym.Space())])
def test_suggested_observation_wrapper_works(space, short_evaluation):
    env = ChainEnv()
    env.observation_space = space
    with pytest.raises(ValueError, match="must flatten to a vector: use TransformObservation"):
        ac.train(env)
    assert ac.train(wrappers.TransformObservation(env, int, Discrete(4)), episodes=1)[0] == [6]


@pytest.mark.parametrize("env_class", [HumanRenderEnv, RgbArrayRenderEnv])
def test_render_follows_unchanged_training(env_class, capsys, register_env, short_evaluation):
    env_id = register_env(lambda **kwargs: env_class(**kwargs))  # Hides the class's metadata.
    expected_returns, _ = ac.train(env_id, episodes=5)
    assert ac.train(env_id, episodes=5, render=True)[0] == expected_returns
    last_lines = capsys.readouterr().out.rsplit(" s\n")[-1].splitlines()
    assert last_lines[:5] == ["frame"] * 5
    assert last_lines[-2:] == ["closed"] * 2


def test_cartpole_is_rendered_until_termination(run_main, monkeypatch, short_evaluation):
    render_frame, terminal_flags = CartPoleEnv.render, []

    def record_frame(env):
        terminal_flags.append(env.steps_beyond_terminated is not None)
        return render_frame(env)

    monkeypatch.setattr(CartPoleEnv, "render", record_frame)
    run_main("--episodes 1 --render")
    assert terminal_flags == [False] * (len(terminal_flags) - 1) + [True]


@pytest.mark.parametrize(
    "entry_point, cause",
    [
        (DictStateEnv, r"render_modes are \[\]"),
        (lambda: RgbArrayRenderEnv(), "unexpected keyword argument 'render_mode'"),
        (lambda **_: RgbArrayRenderEnv(), "Expected env.render_mode"),
        (type("NoRenderEnv", (HumanRenderEnv,), {"render": gym.Env.render}), "NotImplementedError"),
        (CartPoleEnv, "pygame is not installed"),
    ],
)
def test_render_error_precedes_training(
    run_main, register_env, monkeypatch, capsys, entry_point, cause
):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(SystemExit, match=f"^error: cannot render .*{cause}"):
        run_main(f"--env {register_env(entry_point)} --render")
    assert "episode" not in capsys.readouterr().out
