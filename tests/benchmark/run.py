"""Measure the script. From the repository root: python -m tests.benchmark.run [PART...]"""

import argparse
import contextlib
import io
from collections import Counter
from functools import partial

import numpy as np

from actor_critic import METHODS
from tests.benchmark import comparisons, plots
from tests.benchmark.ablations import ABLATIONS, load_script
from tests.benchmark.runner import map_seeds, print_summary, run_seed
from tests.envs import ScriptedReturnEnv
from tests.helpers import parse_output


def measure_seeds(seed_count, **kwargs):
    runs = map_seeds(partial(run_seed, **kwargs), seed_count)
    print(f"{seed_count} seeds, {kwargs}: {dict(Counter(run.status for run in runs))}")
    print(f"  confirmed: {sum(run.is_confirmed for run in runs)}")
    print(f"  reached the threshold: {sum(run.steps_to_threshold < np.inf for run in runs)}")
    print_summary("steps to the threshold", [run.steps_to_threshold for run in runs])
    if finished := [run for run in runs if not np.isnan(run.evaluation_mean)]:
        print_summary("steps until training stops", [run.steps[-1] for run in finished])
        print_summary("evaluation mean", [run.evaluation_mean for run in finished])
        print_summary("last V(s0)", [run.last_value for run in finished])
    return runs


def measure_cartpole():
    measure_seeds(200)


def measure_lunar_lander():
    measure_seeds(10, env_id="LunarLander-v3")


def measure_environments():
    measure_seeds(20, env_id="SparseWalk-v0")
    for name in [
        *["GaussianFeatures", "ContextualBandit", "DistinctIndices", "ArrayReward", "OffsetState"],
        *["LargeReward", "ShortSparseWalk", "TupleState", "DictState", "NormalizedCartPole"],
    ]:
        measure_seeds(10, env_id=f"{name}-v0")
    measure_seeds(10, env_id="Corridor-v0", method="reinforce-baseline")


def measure_cliff_walking():
    """A policy that never terminates would take 10 million steps, so count it as a failure."""
    runs = measure_seeds(10, env_id="CliffWalking-v1", max_steps=100_000)
    print(f"  evaluation mean above -20: {sum(run.evaluation_mean > -20 for run in runs)}")


def measure_acrobot():
    measure_seeds(10, env_id="Acrobot-v1")


def measure_limits():
    for env_id in "FrozenLake-v1", "Taxi-v4", "MountainCar-v0", "ManyActions-v0":
        measure_seeds(1, env_id=env_id)


def measure_methods():
    seed_counts = dict.fromkeys(METHODS, 20) | {"reinforce": 10, "reward-to-go": 10}
    runs = {method: measure_seeds(count, method=method) for method, count in seed_counts.items()}
    plots.plot_learning_curves(runs)


def run_ablations():
    for patch_name in None, *ABLATIONS:
        measure_seeds(10, patch_name=patch_name, max_steps=30_000)
    for env_id in "LargeUnitsCartPole-v0", "SmallUnitsCartPole-v0":
        measure_seeds(10, env_id=env_id, max_steps=30_000)


def measure_stability():
    for run in measure_seeds(1, episodes=1000):
        later_returns = np.array(run.returns)[np.array(run.steps) > run.steps_to_threshold]
        print(f"  later returns under 475: {sum(later_returns < 475)} of {len(later_returns)}")


def simulate_rare_failures(seed):
    """Run the real stopping rule where 1 episode in 10 returns 1 and the rest return 500."""
    script, rng = load_script(), np.random.default_rng(seed)

    def sample_length():
        return 1 if rng.random() < 0.1 else 500

    def simulate_episode(agent, *_):
        episode_length = sample_length()
        agent.scale.step_count += episode_length
        return episode_length

    script.td_episode = simulate_episode
    script.sample_trajectory = lambda *_: [(None, 0, 1.0)] * sample_length()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        script.train(ScriptedReturnEnv(None, reward_threshold=475))
    return parse_output(output.getvalue())[1].status


def measure_false_positives():
    print(Counter(map_seeds(simulate_rare_failures, 2000)))


def run_exercises():
    """Print each of the README's runs, which use the default seed unless they name one."""
    cartpole_runs = [(None, {"gamma": 0.9}), (None, {"gamma": 1, "episodes": 200})]
    cartpole_runs += [(None, {"lr": 0.1}), ("no detach", {}), ("truncation as termination", {})]
    for patch_name, kwargs in [
        *[(patch_name, {"episodes": 60, **kwargs}) for patch_name, kwargs in cartpole_runs],
        *[(name, {"env_id": "Dial-v0", "seed": 1}) for name in (None, "entropy bonus")],
        (None, {"env_id": "Corridor-v0", "episodes": 200}),
        (None, {"env_id": "Corridor-v0", "episodes": 200, "method": "reinforce-baseline"}),
    ]:
        print(patch_name, kwargs)
        _, agent = load_script(patch_name).train(**kwargs)
        if kwargs.get("env_id") == "Corridor-v0":
            print("policy:", agent([1])[0].exp().tolist())


PARTS = [measure_cartpole, measure_lunar_lander, measure_environments, measure_limits]
PARTS += [measure_cliff_walking, measure_acrobot]
PARTS += [measure_methods, run_ablations, measure_stability, measure_false_positives]
PARTS += [run_exercises, plots.render_animation, comparisons.measure_step_times]
PARTS += [comparisons.compare_time_to_threshold, comparisons.compare_frozen_policies]

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    for name in parser.parse_args().parts or parts:
        parts[name]()
