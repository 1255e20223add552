"""Measure the script. From the repository root: python -m tests.benchmark.run [PART...]"""

import argparse
import copy
from functools import partial

import gymnasium as gym
import numpy as np
import torch

import actor_critic as ac
from tests.benchmark import plots, timing
from tests.benchmark.ablations import ABLATIONS, load_script
from tests.benchmark.runner import FIRST_SEED, map_seeds, print_summary, run_seed
from tests.helpers import flatten_tensors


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
    measure_seeds(400)


def measure_long_runs():
    for patch_name in None, "no decay":
        for run in measure_seeds(4, patch_name=patch_name, episodes=1000):
            later_returns = np.array(run.returns)[np.array(run.steps) > run.steps_to_threshold]
            print(f"  later returns under 475: {sum(later_returns < 475)} of {len(later_returns)}")


def measure_small_environments():
    for name in "GoalGrid", "SparseWalk":
        measure_seeds(20, env_id=f"{name}-v0")
    for name in [
        *["GaussianFeatures", "ContextualBandit", "DistinctIndices", "ArrayReward", "OffsetState"],
        *["LargeReward", "TupleState", "DictState", "NormalizedCartPole"],
    ]:
        measure_seeds(10, env_id=f"{name}-v0")
    measure_seeds(10, env_id="Corridor-v0", method="reinforce-baseline")


def measure_gymnasium_environments():
    for env_id in "Acrobot-v1", "CliffWalking-v1":
        measure_seeds(10, env_id=env_id)
    for env_id in "FrozenLake-v1", "Taxi-v4", "MountainCar-v0":
        measure_seeds(2, env_id=env_id)


def measure_lunar_lander():
    measure_seeds(6, env_id="LunarLander-v3")


def measure_methods():
    seed_counts = dict.fromkeys(ac.METHODS, 20) | {"reinforce": 10, "reward-to-go": 10}
    runs = {method: measure_seeds(count, method=method) for method, count in seed_counts.items()}
    plots.plot_learning_curves(runs)


def measure_gradient_variance():
    """Sum the variances of the actor head's gradient over 100 episodes of one trained policy."""
    _, trained_agent = ac.train(method="reinforce-baseline", seed=FIRST_SEED)
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    for method in ac.MONTE_CARLO_METHODS:
        gradients, discounted_returns = [], []
        for _ in range(ac.MEAN_WINDOW + 100):  # The first episodes fill baseline (2)'s window.
            agent = copy.deepcopy(trained_agent)
            optimizer = torch.optim.SGD(agent.parameters(), lr=0)
            ac.run_monte_carlo_episode(agent, env, method, ac.GAMMA, optimizer, discounted_returns)
            gradients.append(flatten_tensors(p.grad for p in agent.actor.parameters()))
        print(f"{method}: {np.var(gradients[ac.MEAN_WINDOW :], axis=0).sum():.2g}")


def run_ablations():
    for patch_name in None, *ABLATIONS:
        measure_seeds(10, patch_name=patch_name, max_steps=30_000)
    for env_id in "LargeUnitsCartPole-v0", "SmallUnitsCartPole-v0":
        measure_seeds(10, env_id=env_id, max_steps=30_000)


def run_exercises():
    """Print each of the README's runs, which use the default seed unless they name one."""
    cartpole_runs = [(None, {"gamma": 0.9}), (None, {"gamma": 1, "episodes": 200})]
    cartpole_runs += [(None, {"lr": 0.1}), ("no detach", {}), ("truncation as termination", {})]
    for patch_name, kwargs in [
        *[(patch_name, {"episodes": 60, **kwargs}) for patch_name, kwargs in cartpole_runs],
        *[(name, {"env_id": "Dial-v0", "seed": 2}) for name in (None, "entropy bonus")],
        (None, {"env_id": "Corridor-v0", "episodes": 200}),
        (None, {"env_id": "Corridor-v0", "episodes": 200, "method": "reinforce-baseline"}),
    ]:
        print(patch_name, kwargs)
        _, agent = load_script(patch_name).train(**kwargs)
        if kwargs.get("env_id") == "Corridor-v0":
            print("policy:", agent([1])[0].exp().tolist())


PARTS = [measure_cartpole, measure_long_runs, measure_small_environments]
PARTS += [measure_gymnasium_environments, measure_lunar_lander, measure_methods]
PARTS += [measure_gradient_variance, run_ablations, run_exercises, plots.render_animation]
PARTS += [timing.compare_with_ppo, timing.measure_run_times]

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    for name in parser.parse_args().parts or parts:
        parts[name]()
