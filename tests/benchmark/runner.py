"""Train one seed through train(), and re-evaluate the agent independently of the script."""

import contextlib
import copy
import io
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import torch

from tests import envs, exercises  # noqa: F401 (importing registers the environments)
from tests.benchmark.ablations import load_script
from tests.helpers import parse_output

FIRST_SEED = 3000  # Lower seeds were used in development.


@dataclass
class Run:
    steps: list = field(default_factory=list)  # The step count after each episode.
    returns: list = field(default_factory=list)
    values: list = field(default_factory=list)  # V(s0) on each progress line.
    steps_to_threshold: float = np.inf  # Until 10 training episodes average the threshold.
    evaluation_mean: float = np.nan
    is_confirmed: bool = False  # The last evaluation and the re-evaluation reached the threshold.
    has_diverged: bool = False


class StopTraining(Exception):
    pass


def print_summary(name, values):
    median, low, high = np.median(values), np.min(values), np.max(values)
    p90 = np.percentile(values, 90, method="inverted_cdf")
    print(f"  {name}: median {median:.6g}, 90th {p90:.6g}, range {low:.6g} to {high:.6g}")


def map_seeds(function, seed_count, first_seed=FIRST_SEED):
    with ProcessPoolExecutor(2) as pool:
        return list(pool.map(function, range(first_seed, first_seed + seed_count)))


@torch.inference_mode()
def sample_actions(agent, states):
    log_probs, _ = agent(torch.stack([agent.flatten_state(state) for state in states]))
    return (agent.first_action + torch.multinomial(log_probs.exp(), 1)[:, 0]).tolist()


def run_episodes(agent, env_copies):
    """Run one episode in each environment, with batched actions. Return returns and step count."""
    states = {env: env.reset()[0] for env in env_copies}
    returns = dict.fromkeys(env_copies, 0.0)
    step_count = 0
    while states:
        step_count += len(states)
        for env, action in zip(list(states), sample_actions(agent, states.values()), strict=True):
            states[env], reward, terminated, truncated, _ = env.step(action)
            returns[env] += np.asarray(reward).item()
            if terminated or truncated:
                del states[env]
    return list(returns.values()), step_count


def reevaluate_policy(agent, env, threshold):
    """Return the mean of at least 100 episodes and 30,000 steps, or more while inconclusive."""
    env.set_wrapper_attr("update_running_mean", False)  # Freezes NormalizeObservation.
    env_copies = [copy.deepcopy(env) for _ in range(100)]
    for seed, env_copy in enumerate(env_copies):
        env_copy.reset(seed=seed)
    returns, step_count = [], 0
    for min_steps in 30_000, 120_000, 500_000:
        while step_count < min_steps:
            new_returns, new_steps = run_episodes(agent, env_copies)
            returns += new_returns
            step_count += new_steps
        if abs(np.mean(returns) - threshold) >= 3 * np.std(returns) / len(returns) ** 0.5:
            break
    return np.mean(returns)


def run_seed(seed, env_id="CartPole-v1", patch_name=None, max_steps=None, **kwargs):
    """Train one agent. With max_steps, stop at the threshold or at that step, unevaluated."""
    script, run = load_script(patch_name), Run()
    run_training_loop = script.run_training_loop

    def record_training(agent, env, run_episode, episodes, threshold):
        def record_episode():
            run.returns.append(run_episode())
            run.steps.append(env.step_count)
            if len(run.returns) >= 10 and np.mean(run.returns[-10:]) >= threshold:
                run.steps_to_threshold = min(run.steps_to_threshold, run.steps[-1])
            if max_steps and (run.steps_to_threshold < np.inf or run.steps[-1] >= max_steps):
                raise StopTraining
            return run.returns[-1]

        run_training_loop(agent, env, record_episode, episodes, threshold)
        progress, evaluations = parse_output(output.getvalue())
        run.values = [line.value for line in progress]
        run.evaluation_mean = evaluations[-1].mean
        if run.evaluation_mean >= threshold:
            run.is_confirmed = reevaluate_policy(agent, env, threshold) >= threshold

    script.run_training_loop = record_training
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(StopTraining):
        try:
            script.train(env_id, seed=seed, **kwargs)
        except FloatingPointError:
            run.has_diverged = True
    return run
