"""Train Stable-Baselines3's PPO with RL Zoo's settings: python sb3_baselines.py ENV_ID SEED"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

TOTAL_STEPS = {"CartPole-v1": 100_000, "Acrobot-v1": 200_000}


def make_ppo(env_id, seed):
    torch.set_num_threads(1)
    if env_id == "Acrobot-v1":
        envs = VecNormalize(make_vec_env(env_id, n_envs=16, seed=seed))
        return PPO("MlpPolicy", envs, n_steps=256, gae_lambda=0.94, n_epochs=4, seed=seed)
    return PPO(
        "MlpPolicy",
        make_vec_env(env_id, n_envs=8, seed=seed),
        n_steps=32,
        batch_size=256,
        gae_lambda=0.8,
        gamma=0.98,
        n_epochs=20,
        learning_rate=lambda remaining: remaining * 1e-3,
        clip_range=lambda remaining: remaining * 0.2,
        seed=seed,
    )


if __name__ == "__main__":
    make_ppo(sys.argv[1], int(sys.argv[2])).learn(TOTAL_STEPS[sys.argv[1]])
