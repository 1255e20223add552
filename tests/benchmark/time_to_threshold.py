"""Stop any training script at the threshold: python time_to_threshold.py ENV_ID SCRIPT [ARGS...]

Instruments every copy of the environment that SCRIPT steps. Once the last 10 episodes average its
reward threshold, prints the steps taken and ends the process. At 200,000 steps it prints "inf".
"""

import os
import runpy
import sys

import gymnasium as gym


def exit_with_steps(steps):
    print(steps, file=sys.__stdout__, flush=True)
    os._exit(0)


def main():
    spec = gym.spec(sys.argv[1])
    env_class = gym.envs.registration.load_env_creator(spec.entry_point)
    original_step, rewards_by_env, returns, steps = env_class.step, {}, [], 0

    def step(env, action):
        nonlocal steps
        transition = _, reward, terminated, _, _ = original_step(env, action)
        steps += 1
        rewards = rewards_by_env.setdefault(env, [])
        rewards.append(reward)
        if terminated or len(rewards) == spec.max_episode_steps:
            returns.append(sum(rewards_by_env.pop(env)))
            if len(returns) >= 10 and sum(returns[-10:]) >= 10 * spec.reward_threshold:
                exit_with_steps(steps)
        if steps == 200_000:
            exit_with_steps("inf")
        return transition

    env_class.step = step
    sys.argv = sys.argv[2:]
    with open(os.devnull, "w") as sys.stdout:
        runpy.run_path(sys.argv[0], run_name="__main__")
    exit_with_steps("inf")


if __name__ == "__main__":
    main()
