"""Stop a CartPole script at the threshold: python time_to_threshold.py SCRIPT [ARGS...]

Instruments every copy of the environment. Once the last 10 episodes average 475, prints the steps
taken and ends the process. If SCRIPT ends first, prints "inf".
"""

import os
import runpy
import sys
from collections import Counter

from gymnasium.envs.classic_control import CartPoleEnv

original_step, lengths, returns, step_count = CartPoleEnv.step, Counter(), [], 0


def exit_with_steps(steps):
    print(steps, file=sys.__stdout__, flush=True)
    os._exit(0)


def record_step(env, action):
    global step_count
    transition = _, _, terminated, _, _ = original_step(env, action)
    step_count += 1
    lengths[env] += 1
    if terminated or lengths[env] == 500:
        returns.append(lengths.pop(env))
        if sum(returns[-10:]) >= 10 * 475:
            exit_with_steps(step_count)
    return transition


if __name__ == "__main__":
    CartPoleEnv.step = record_step
    sys.argv = sys.argv[1:]
    with open(os.devnull, "w") as sys.stdout:
        runpy.run_path(sys.argv[0], run_name="__main__")
    exit_with_steps("inf")
