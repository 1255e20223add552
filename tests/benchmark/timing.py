"""Timed runs, which need an otherwise idle machine."""

import contextlib
import io
import subprocess
import sys
import time

import numpy as np

import actor_critic as ac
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


def measure_run_times():
    """Time a short and a long run of two methods, through import and as a command."""
    for method, episode_counts in ("td", [15, 60]), ("reinforce-baseline", [40, 150]):
        for episodes in episode_counts:
            start_time = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                _, agent = ac.train(method=method, episodes=episodes, seed=FIRST_SEED)
            import_seconds = time.perf_counter() - start_time
            flags = f"--method {method} --episodes {episodes} --seed {FIRST_SEED}"
            _, command_seconds = time_process(SCRIPT_PATH, *flags.split())
            print(f"{flags}: {agent.scale.step_count} steps")
            print(f"  {import_seconds:.1f} s through import, {command_seconds:.1f} s as a command")
