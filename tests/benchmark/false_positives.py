"""Run the script's stopping rule on simulated episodes, each a (length, return) pair."""

import contextlib
import io
from functools import partial

import numpy as np

from tests.benchmark.ablations import load_script
from tests.envs import ChainEnv
from tests.helpers import make_agent


def sample_short_episode(rng, failure_probability):
    """The episode has 20 steps and returns 10, or -100 on a failure."""
    return 20, -100 if rng.random() < failure_probability else 10


def sample_long_episode(rng, failure_probability, max_length):
    """Each reward is 1. A failure terminates the episode at a tenth of max_length."""
    length = max_length // 10 if rng.random() < failure_probability else max_length
    return length, length


def count_early_stops(sample_episode, threshold, run_count, seed):
    """Return how many runs stop before the timeouts, if each episode is sample_episode(rng)."""
    rng = np.random.default_rng(seed)
    agent = make_agent(ChainEnv())
    script = load_script()

    def run_episode(env):
        length, episode_return = sample_episode(rng)
        env.step_count += length
        return episode_return

    script.sample_trajectory = lambda _, env: [(None, 0, run_episode(env))]
    script.print_progress = lambda *_: None  # Progress lines would take most of the time.
    agent.value = lambda _: 0
    early_stop_count = 0
    for _ in range(run_count):
        env = script.Monitor(ChainEnv())
        with contextlib.redirect_stdout(io.StringIO()):
            returns = script.run_training_loop(
                agent, env, partial(run_episode, env), None, threshold
            )
        is_timeout = (
            len(returns) >= script.TIMEOUT_EPISODES and env.step_count >= script.TIMEOUT_STEPS
        )
        early_stop_count += not is_timeout and env.step_count < script.MAX_STEPS
    return early_stop_count


def measure_false_positives():
    for probability in 0.03, 0.01:
        sample_episode = partial(sample_short_episode, failure_probability=probability)
        count = count_early_stops(sample_episode, threshold=9, run_count=1000, seed=1)
        print(f"length 20, failure probability {probability}: {count} of 1000")
    for length, probability in (500, 0.1), (500, 0.07), (1000, 0.1), (2000, 0.1):
        sample_episode = partial(
            sample_long_episode, failure_probability=probability, max_length=length
        )
        count = count_early_stops(sample_episode, threshold=0.95 * length, run_count=1000, seed=1)
        print(f"length {length}, failure probability {probability}: {count} of 1000")
