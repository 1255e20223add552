"""Run the script's stopping rule on simulated 20-step episodes, with a threshold of 9."""

import contextlib
import io
from functools import partial

import numpy as np

from tests.benchmark.ablations import load_script
from tests.envs import ChainEnv
from tests.helpers import make_agent

EPISODE_LENGTH = 20
THRESHOLD = 9


def sample_rare_loss(rng, probability=0.03):
    return -100 if rng.random() < probability else 10


def count_early_stops(sample_return, run_count, seed):
    """Return how many runs stop at the threshold, if each return is sample_return(rng)."""
    rng = np.random.default_rng(seed)
    agent = make_agent(ChainEnv())
    script = load_script()

    def sample_trajectory(*_):
        return [(None, 0, 0)] * (EPISODE_LENGTH - 1) + [(None, 0, sample_return(rng))]

    def run_episode():
        agent.scale.step_count += EPISODE_LENGTH
        return sample_return(rng)

    script.sample_trajectory = sample_trajectory
    script.print_progress = lambda *_: None  # Progress lines would take most of the time.
    agent.value = lambda _: 0
    early_stop_count = 0
    for _ in range(run_count):
        agent.scale.step_count = 0
        with contextlib.redirect_stdout(io.StringIO()):
            script.run_training_loop(agent, ChainEnv(), run_episode, None, THRESHOLD)
        early_stop_count += agent.scale.step_count < script.MIN_STEPS
    return early_stop_count


def measure_false_positives():
    for probability in 0.03, 0.01:
        count = count_early_stops(partial(sample_rare_loss, probability=probability), 1000, seed=1)
        print(f"failure probability {probability}: {count} of 1000")
