"""The exercises' environments: python actor_critic.py --env tests.exercises:Dial-v0"""

import gymnasium as gym
import numpy as np


class Dial(gym.Env):
    """Turn a dial down, leave it or turn it up. The reward is 1 within 2 of zero, else -1.

    It starts at 8, so the optimal return is 40. Far from zero every action has the same reward,
    so a policy that has converged on the wrong direction never samples a higher one.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 8
        return np.float32([self.position]), {}

    def step(self, action):
        self.position += action - 1
        reward = 1 if abs(self.position) <= 2 else -1
        return np.float32([self.position]), reward, False, False, {}


class Corridor(gym.Env):
    """The short corridor of Sutton and Barto's Example 13.1. Every reward is -1.

    Three cells give the same observation, and the middle one swaps left and right. The optimal
    policy goes right with probability 0.59, for -11.7. A deterministic one never terminates.
    """

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return np.float32([1]), {}

    def step(self, action):
        move = 1 if action == 1 else -1
        self.cell = max(0, self.cell + (-move if self.cell == 1 else move))
        return np.float32([1]), -1, self.cell == 3, False, {}


gym.register("Dial-v0", Dial, reward_threshold=30, max_episode_steps=50)
gym.register("Corridor-v0", Corridor, reward_threshold=-14, max_episode_steps=200)
