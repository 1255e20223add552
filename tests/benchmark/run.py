"""Measure the script. From the repository root: python -m tests.benchmark.run [PART...]"""

import argparse
import copy
from functools import partial

import gymnasium as gym
import numpy as np
import torch

import actor_critic as ac
from tests.benchmark import false_positives, plots, timing
from tests.benchmark.ablations import ABLATIONS, EDITS
from tests.benchmark.runner import FIRST_SEED, map_seeds, print_summary, run_seed
from tests.helpers import MONTE_CARLO_METHODS, flatten_tensors


def measure_seeds(seed_count, **kwargs):
    runs = map_seeds(partial(run_seed, **kwargs), seed_count)
    print(f"{seed_count} seeds, {kwargs}")
    print(f"  confirmed: {sum(run.is_confirmed for run in runs)}")
    print(f"  diverged: {sum(run.has_diverged for run in runs)}")
    print(f"  reached the threshold: {sum(run.steps_to_threshold < np.inf for run in runs)}")
    print_summary("steps to the threshold", [run.steps_to_threshold for run in runs])
    if finished := [run for run in runs if run.values]:
        print_summary("steps until training stops", [run.steps[-1] for run in finished])
        print_summary("lowest V(s0)", [min(run.values) for run in finished])
        print("  evaluation means:", sorted(run.evaluation_mean for run in finished)[:20])
    return runs


def measure_cartpole():
    measure_seeds(100)


def measure_long_runs():
    for patch_name in None, "no step size limit":
        for run in measure_seeds(4, patch_name=patch_name, episodes=1000):
            later_returns = np.array(run.returns)[np.array(run.steps) > run.steps_to_threshold]
            print(f"  later returns under 475: {sum(later_returns < 475)} of {len(later_returns)}")


def measure_small_environments():
    for name in "GoalGrid", "SparseWalk":
        measure_seeds(20, env_id=f"{name}-v0")
    for name in (
        "GaussianFeatures",
        "ContextualBandit",
        "DistinctIndices",
        "ArrayReward",
        "OffsetState",
        "LargeReward",
        "TupleState",
        "DictState",
        "NormalizedCartPole",
    ):
        measure_seeds(10, env_id=f"{name}-v0")
    measure_seeds(10, env_id="Corridor-v0", method="reinforce-baseline")


def measure_gymnasium_environments():
    for env_id in "Acrobot-v1", "CliffWalking-v1":
        measure_seeds(10, env_id=env_id)
    for env_id in "FrozenLake-v1", "MountainCar-v0", "Taxi-v4":
        measure_seeds(2, env_id=env_id)


def measure_methods():
    runs = {method: measure_seeds(10, method=method) for method in ac.METHODS}
    plots.plot_learning_curves(runs)


def measure_gradient_variance():
    """Sum the variances of the actor head's gradient, for two partly trained policies."""
    for episodes in 10, 50:
        _, agent = ac.train(method="reinforce-baseline", episodes=episodes, seed=FIRST_SEED)
        for method in MONTE_CARLO_METHODS:
            print(f"{method}: {compute_gradient_variance(agent, method):.2g}")


def compute_gradient_variance(agent, method):
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    gradients = []
    discounted_returns = []
    for _ in range(ac.MEAN_WINDOW + 300):  # The first episodes fill baseline (2)'s window.
        agent_copy = copy.deepcopy(agent)
        optimizer = torch.optim.SGD(agent_copy.parameters(), lr=0)
        ac.run_monte_carlo_episode(agent_copy, env, method, ac.GAMMA, optimizer, discounted_returns)
        gradients.append(flatten_tensors(p.grad for p in agent_copy.actor.parameters()))
    return np.var(gradients[ac.MEAN_WINDOW :], axis=0).sum()


def run_ablations():
    for patch_name in None, *ABLATIONS:
        measure_seeds(10, patch_name=patch_name, max_steps=30_000)
    for env_id in "LargeUnitsCartPole-v0", "SmallUnitsCartPole-v0":
        measure_seeds(10, env_id=env_id, max_steps=30_000)


def measure_edits():
    for patch_name in EDITS:
        measure_seeds(10, patch_name=patch_name)
    for patch_name in None, "no step size limit":
        measure_seeds(10, patch_name=patch_name, lr=0.1)
    for patch_name, episodes in ("two ReLU layers", 300), ("512 units", 150), ("second block", 150):
        measure_seeds(10, patch_name=patch_name, episodes=episodes)  # A later collapse would show.


def measure_learning_rates():
    for lr in ac.LR, 0.02, 0.1, 1:
        measure_seeds(10, lr=lr, max_steps=30_000)


def run_exercises():
    """Run the exercises on the default seed and the next four."""
    for kwargs in (
        {"episodes": 60},
        {"gamma": 0.9, "episodes": 60},
        {"gamma": 1, "episodes": 200},
        {"lr": 0.1, "episodes": 60},
        {"lr": 0.1, "episodes": 60, "patch_name": "no step size limit"},
        {"patch_name": "no detach", "episodes": 60},
        {"patch_name": "truncation as termination", "episodes": 60},
        {"env_id": "Dial-v0", "episodes": 300},
        {"env_id": "Dial-v0", "episodes": 300, "patch_name": "entropy bonus"},
        {"env_id": "Corridor-v0", "episodes": 200},
        {"env_id": "Corridor-v0", "episodes": 200, "method": "reinforce-baseline"},
    ):
        print(kwargs)
        for run in map_seeds(partial(run_seed, **kwargs), 5, first_seed=0):
            if run.has_diverged:
                print(f"  NaN after {len(run.returns)} episodes")
                continue
            print(
                f"  evaluation mean {run.evaluation_mean:g}, "
                f"{run.returns.count(500)} returns of 500, "
                f"last V(s0) {run.values[-1]:g}, "
                f"V(s0) from {min(run.values):g} to {max(run.values):g}"
            )


def measure_fall_penalties():
    for env_id in "PenaltyCartPole-v0", "SuttonBartoCartPole-v0":
        for lr in ac.LR, 0.02:
            runs = measure_seeds(10, env_id=env_id, lr=lr, episodes=100_000, max_steps=150_000)
            mean_lengths = [run.steps[99] / 100 for run in runs]
            print_summary("mean length of the first 100 episodes", mean_lengths)


PARTS = [
    measure_cartpole,
    measure_long_runs,
    measure_small_environments,
    measure_gymnasium_environments,
    measure_methods,
    measure_gradient_variance,
    run_ablations,
    measure_edits,
    measure_learning_rates,
    measure_fall_penalties,
    run_exercises,
    false_positives.measure_false_positives,
    plots.render_animation,
    timing.compare_with_ppo,
]

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    for name in parser.parse_args().parts or parts:
        parts[name]()
