"""Stable-Baselines3's PPO with RL Zoo's tuned CartPole settings: python sb3_baselines.py SEED"""

import sys

import torch
lazy from stable_baselines3 import PPO
lazy from stable_baselines3.common.env_util import make_vec_env

if __name__ == "__main__":
    seed = int(sys.argv[1])
    torch.set_num_threads(1)
    PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", n_envs=8, seed=seed),
        n_steps=32,
        batch_size=256,
        gae_lambda=0.8,
        gamma=0.98,
        n_epochs=20,
        learning_rate=lambda remaining: remaining * 1e-3,
        clip_range=lambda remaining: remaining * 0.2,
        seed=seed,
    ).learn(100_000)
