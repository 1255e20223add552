"""Small environments, each named for the property that it tests. Importing registers them."""

import copy
from collections import namedtuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from gymnasium.wrappers import NormalizeObservation

Transition = namedtuple("Transition", ["state", "action", "reward"])


def register(*, reward_threshold=None, max_episode_steps=None):
    """Return a class decorator that registers NameEnv as Name-v0."""

    def register_class(env_class):
        env_id = f"{env_class.__name__.removesuffix('Env')}-v0"
        gym.register(env_id, env_class, reward_threshold, max_episode_steps=max_episode_steps)
        return env_class

    return register_class


class BaseEnv(gym.Env):
    """Subclasses define apply_action(), which returns the reward and `terminated`."""

    observation_space = Discrete(1)
    action_space = Discrete(2)

    def get_initial_state(self):
        return 0

    def get_observation(self):
        return self.state

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        self.state = self.get_initial_state()
        return self.get_observation(), {}

    def step(self, action):
        self.step_count += 1
        reward, terminated = self.apply_action(action)
        return self.get_observation(), reward, bool(terminated), False, {}


# ---- Environments with known values ----


class ChainEnv(BaseEnv):
    """Visits one-hot states in order, whatever the action, and gives the listed rewards."""

    def __init__(self, rewards=(1.0, 2.0, 3.0), terminated=True, truncated=False, start=0):
        self.rewards = rewards
        self.final_flags = terminated, truncated
        self.observation_space = Discrete(len(rewards) + 1)
        self.action_space = Discrete(2, start=start)

    def step(self, action):
        self.state += 1
        flags = self.final_flags if self.state == len(self.rewards) else (False, False)
        return self.state, self.rewards[self.state - 1], *flags, {}


class InPlaceTreeEnv(BaseEnv):
    """Three binary choices. The state lists the choices so far, and step() mutates it in place."""

    observation_space = Box(-1, 1, [3])

    def get_initial_state(self):
        return np.zeros(3, np.float32)

    def apply_action(self, action):
        self.state[self.step_count - 1] = 2 * action - 1
        return 5.0 + self.state @ [1.0, -0.5, 0.25], self.step_count == 3


class TransitionRecorder(gym.Wrapper):
    """Stores the transitions of each episode in `episodes`."""

    def __init__(self, env):
        super().__init__(env)
        self.episodes = []

    def reset(self, **kwargs):
        state, info = self.env.reset(**kwargs)
        self.state = copy.deepcopy(state)
        self.episodes.append([])
        return state, info

    def step(self, action):
        state, reward, terminated, truncated, info = self.env.step(action)
        self.episodes[-1].append(Transition(self.state, action, reward))
        self.state = copy.deepcopy(state)
        return state, reward, terminated, truncated, info


# ---- Tasks to learn ----


@register(reward_threshold=80, max_episode_steps=100)
class GoalGridEnv(BaseEnv):
    """A 6 by 6 grid. The reward is 100 in the far corner, else -1. The optimal return is 91."""

    observation_space = Box(0, 5, (2,), np.int64)
    action_space = Discrete(4)

    def get_initial_state(self):
        return np.zeros(2, np.int64)

    def apply_action(self, action):
        self.state = np.clip(self.state + [(0, 1), (1, 0), (0, -1), (-1, 0)][action], 0, 5)
        return (100.0, True) if (self.state == 5).all() else (-1.0, False)


@register(reward_threshold=0.9, max_episode_steps=100)
class SparseWalkEnv(BaseEnv):
    """The only reward is 1, in the last of 20 cells. A uniform policy returns 0.10."""

    observation_space = Discrete(20)

    def apply_action(self, action):
        self.state = max(0, self.state + (1 if action else -1))
        return float(self.state == 19), self.state == 19


@register(reward_threshold=-8, max_episode_steps=100)
class GaussianFeaturesEnv(BaseEnv):
    """An 8-cell walk whose features have a tiny variance until their cell is visited."""

    observation_space = Box(0, 1, (8,))

    def get_observation(self):
        return np.exp(-50.0 * (np.arange(8) - self.state) ** 2).astype(np.float32)

    def apply_action(self, action):
        self.state = max(0, self.state + (1 if action else -1))
        return -1.0, self.state == 7


@register(max_episode_steps=50)
class GaussianRewardEnv(BaseEnv):
    """A walk from 12 with the reward exp(-position^2), so the first reward is under 1e-50."""

    observation_space = Discrete(31, start=-15)

    def get_initial_state(self):
        return 12

    def apply_action(self, action):
        self.state = np.clip(self.state + (1 if action else -1), -15, 15)
        return np.exp(-(self.state**2)), False


@register(reward_threshold=0.9)
class ContextualBanditEnv(BaseEnv):
    """One step, with reward 1 if the action equals the state. Needs over 1,000 episodes."""

    observation_space = Discrete(10)
    action_space = Discrete(10)

    def get_initial_state(self):
        return int(self.np_random.integers(10))

    def apply_action(self, action):
        return float(action == self.state), True


@register(reward_threshold=0.85)
class DistinctIndicesEnv(BaseEnv):
    """Select 7 distinct indices of 9. A repeat terminates with -1, like an illegal move."""

    observation_space = MultiBinary(9)
    action_space = Discrete(9)

    def get_initial_state(self):
        return np.zeros(9, np.int8)

    def apply_action(self, action):
        if self.state[action]:
            return -1.0, True
        self.state = self.state + np.eye(9, dtype=np.int8)[action]
        return float(self.step_count == 7), self.step_count == 7


@register(reward_threshold=0.9)
class ArrayRewardEnv(BaseEnv):
    def apply_action(self, action):
        return np.array([float(action)]), True


@register(reward_threshold=-250, max_episode_steps=50)
class OffsetStateEnv(BaseEnv):
    """A thermostat whose state is near 21, not 0. A uniform policy returns -790."""

    observation_space = Box(-np.inf, np.inf, (1,))

    def get_initial_state(self):
        return self.np_random.uniform(16, 26)

    def get_observation(self):
        return np.float32([self.state])

    def apply_action(self, action):
        self.state += 1.1 * action - 0.05 * (self.state - 10)
        return -10 * abs(self.state - 21), False


@register(reward_threshold=5200, max_episode_steps=50)
class LargeRewardEnv(OffsetStateEnv):
    """An inventory with 0 to 40 units ordered per step. A uniform policy returns 3,575."""

    action_space = Discrete(5)

    def get_initial_state(self):
        return 20

    def apply_action(self, action):
        stock = min(100, self.state + 10 * action)
        self.state = max(0, stock - self.np_random.poisson(20))
        return 10 * (stock - self.state) - 40 * action - self.state, False


@register(reward_threshold=-9.5)
class TupleStateEnv(BaseEnv):
    """A grid with actions from 1 and no time limit. The terminal state is 8 steps away."""

    observation_space = Tuple([Discrete(5)] * 2)
    action_space = Discrete(4, start=1)

    def get_initial_state(self):
        return 0, 0

    def apply_action(self, action):
        move = {1: (-1, 0), 2: (0, 1), 3: (1, 0), 4: (0, -1)}[action]
        self.state = tuple(np.add(self.state, move).clip(0, 4).tolist())
        return -1, self.state == (4, 4)


@register(reward_threshold=4.8)
class DictStateEnv(BaseEnv):
    """Five steps, each with reward 1 if the action matches the sign of the state."""

    observation_space = Dict(sign=Box(-1, 1, (1, 1)))

    def get_initial_state(self):
        return {"sign": np.float32([[self.np_random.choice([-1, 1])]])}

    def apply_action(self, action):
        is_correct = action == (self.state["sign"].item() > 0)
        self.state = self.get_initial_state()
        return float(is_correct), self.step_count == 5


def make_rescaled_cartpole(state_scale=1, state_offset=0, reward_scale=1):
    env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda r: r * reward_scale)
    space = Box(-np.inf, np.inf, (4,), np.float64)
    return gym.wrappers.TransformObservation(
        env, lambda state: (np.float64(state) + state_offset) * state_scale, space
    )


class FallPenalty(gym.Wrapper):
    """Replaces the reward of a terminal step with -100."""

    def step(self, action):
        state, reward, terminated, truncated, info = self.env.step(action)
        return state, -100 if terminated else reward, terminated, truncated, info


gym.register(
    "PenaltyCartPole-v0", lambda: FallPenalty(gym.make("CartPole-v1")), reward_threshold=475
)
gym.register(
    "SuttonBartoCartPole-v0",  # The reward is -1 when the pole falls, and 0 otherwise.
    lambda: gym.make("CartPole-v1", sutton_barto_reward=True),
    reward_threshold=-0.05,
)
gym.register(
    "NormalizedCartPole-v0",
    lambda: NormalizeObservation(gym.make("CartPole-v1")),
    reward_threshold=475,
)
for name, kwargs in {
    "LargeUnits": {"state_scale": 1000, "state_offset": 5, "reward_scale": 100},
    "SmallUnits": {"state_scale": 0.001, "state_offset": -5, "reward_scale": 0.01},
}.items():
    threshold = 475 * kwargs["reward_scale"]
    gym.register(f"{name}CartPole-v0", make_rescaled_cartpole, threshold, kwargs=kwargs)
