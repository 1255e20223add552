import shlex
import sys

import gymnasium as gym
import pytest
import torch

import actor_critic as ac
from tests import envs, exercises  # noqa: F401 (importing registers the environments)
from tests.helpers import parse_output


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def short_evaluation(monkeypatch):
    """Shorten evaluations, for tests that do not depend on their accuracy."""
    monkeypatch.setattr(ac, "MIN_EVAL_EPISODES", 2)
    monkeypatch.setattr(ac, "EVAL_STEP_RATIO", 0)


@pytest.fixture
def run_main(monkeypatch):
    """Return a function that runs the command line in this process."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["actor_critic.py", *shlex.split(arguments)])
        ac.main()

    return run


@pytest.fixture
def train_and_parse(capsys):
    """Return a function that calls train(), and returns the progress lines and last evaluation."""

    def run(*args, **kwargs):
        ac.train(*args, **kwargs)
        progress, evaluations = parse_output(capsys.readouterr().out)
        return progress, evaluations[-1]

    return run


@pytest.fixture
def register_env(monkeypatch):
    """Return a function that registers Temporary-v0 for one test, and returns that ID."""

    def register(entry_point, **kwargs):
        spec = gym.envs.registration.EnvSpec("Temporary-v0", entry_point, **kwargs)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return spec.id

    return register
