"""Agent construction and output parsing, shared by the tests and the benchmark."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

import actor_critic as ac

SCRIPT_PATH = Path(ac.__file__)
MONTE_CARLO_METHODS = [method for method in ac.METHODS if method != "td"]
STATS_KEY = "scale._extra_state"  # Step count, reward mean square, state mean, state variance.
PROGRESS_PATTERN = re.compile(
    r"episode (?P<episode>\d+) +steps (?P<steps>\d+) +return (?P<episode_return>\S+)"
    r" +mean (?P<mean>\S+) +V\(s0\) (?P<value>\S+)(?: +#+)?"
)
EVALUATION_PATTERN = re.compile(
    r"evaluation mean (?P<mean>\S+) \+/- (?P<standard_error>\S+) over (?P<episode_count>\d+) "
    r"episodes, after (?P<steps>\d+) steps and (?P<seconds>[\d.]+) s"
    r"(?: \(threshold (?P<threshold>\S+)\))?"
)


def parse_line(pattern, line):
    fields = pattern.fullmatch(line).groupdict()
    return SimpleNamespace(**{name: text and float(text) for name, text in fields.items()})


def parse_output(text):
    """Return a run's progress lines and evaluation lines. Any other line but a note is an error."""
    progress = []
    evaluations = []
    for line in text.splitlines():
        if line.startswith("evaluation"):
            evaluations.append(parse_line(EVALUATION_PATTERN, line))
        elif not line.startswith("note: "):
            progress.append(parse_line(PROGRESS_PATTERN, line))
    return progress, evaluations


def make_agent(env, random_heads=False):
    agent = ac.ActorCritic(env.observation_space, env.action_space)
    if random_heads:  # With the initial heads, the trunk's gradient is zero.
        agent.actor.reset_parameters()
        agent.critic.reset_parameters()
    return agent


def set_stats(agent, step_count=10**12, reward_rms=1):
    """Load fixed statistics. At the default step_count, further updates have no visible effect."""
    state_size = len(agent.state_dict()[STATS_KEY][2])
    stats = step_count, reward_rms**2, np.full(state_size, 0.25), np.full(state_size, 0.5)
    agent.load_state_dict({**agent.state_dict(), STATS_KEY: stats})


def flatten_tensors(tensors):
    return parameters_to_vector(tensors).detach().double().numpy()


def compute_gradient(output, agent):
    parameters = list(agent.parameters())
    gradients = torch.autograd.grad(output, parameters, retain_graph=True, materialize_grads=True)
    return flatten_tensors(gradients)
