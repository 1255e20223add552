"""Timed runs, which need an otherwise idle machine."""

import subprocess
import sys
import time

import numpy as np

from tests.benchmark import sb3_baselines, time_to_threshold
from tests.benchmark.runner import FIRST_SEED, print_summary
from tests.helpers import SCRIPT_PATH


def time_process(*arguments):
    start_time = time.perf_counter()
    output = subprocess.check_output([sys.executable, *map(str, arguments)], timeout=600)
    return output, time.perf_counter() - start_time


def compare_with_ppo():
    commands = {"actor_critic.py": [SCRIPT_PATH, "--seed"], "PPO": [sb3_baselines.__file__]}
    results = {name: [] for name in commands}
    for seed in range(FIRST_SEED, FIRST_SEED + 20):
        for name, command in commands.items():
            output, seconds = time_process(time_to_threshold.__file__, *command, seed)
            results[name].append((float(output), seconds))
            print(f"seed {seed}, {name}: {float(output):g} steps, {seconds:.1f} s", flush=True)
    for name, pairs in results.items():
        steps, seconds = np.array(pairs).T
        print_summary(f"{name}, steps", steps)
        print_summary(f"{name}, seconds", np.where(np.isfinite(steps), seconds, np.inf))
