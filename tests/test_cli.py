"""The command line: real processes, flags, error messages, signals and pipes."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import actor_critic as ac
from tests.helpers import SCRIPT_PATH, parse_output

TIMEOUT_SECONDS = 300


@contextlib.contextmanager
def start_python(*arguments):
    """Start Python in this directory, with buffered ASCII output. Kill it after the timeout."""
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=Path(__file__).parent,
        env={**os.environ, "PYTHONIOENCODING": "ascii", "PYTHONUNBUFFERED": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        timer = threading.Timer(TIMEOUT_SECONDS, process.kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            process.kill()


def run_python(*arguments):
    with start_python(*arguments) as process:
        stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (0, "")
    return stdout


def test_defaults_solve_cartpole_without_warnings():
    output = run_python("-W", "error", SCRIPT_PATH)
    progress, result = parse_output(output)
    assert max(len(line) for line in output.splitlines()[:-1]) <= 80
    returns = [line.episode_return for line in progress]
    assert [line.steps for line in progress] == np.cumsum(returns).tolist()
    assert result.status == "Solved"
    assert result.mean - 3 * result.standard_error >= 475
    assert result.steps == progress[-1].steps < 30_000
    assert 0 < result.seconds < TIMEOUT_SECONDS


def test_cartpole_value_approaches_100(run_main, capsys):
    run_main("--episodes 100")
    progress, result = parse_output(capsys.readouterr().out)
    assert (len(progress), result.status) == (100, "Solved")
    assert 80 <= progress[-1].value <= 120


def test_import_has_no_output():
    assert run_python("-c", "import sys; sys.path.insert(0, '..'); import actor_critic", "-x") == ""


def test_working_directory_cannot_shadow_installed_module(run_main, monkeypatch, tmp_path):
    (tmp_path / "tabnanny.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="`Missing` doesn't exist"):
        run_main("--env tabnanny:Missing-v0")


def test_help_lists_defaults_in_ascii(run_main, capsys):
    with pytest.raises(SystemExit, match="0"):
        run_main("--help")
    text = " ".join(capsys.readouterr().out.split())
    assert text.isascii()
    for default in ["0.01 for td, else 0.003", "0.99", "until solved", "0)", "td)", "CartPole-v1"]:
        assert f"default: {default}" in text


@pytest.mark.parametrize(
    "flags",
    [
        "--lr 1e-2 --gamma .5 --episodes 7",
        "--learning-rate .01 --discount-factor .5 --num-episodes 7",
    ],
)
def test_flags_match_train_arguments(run_main, train_and_parse, capsys, short_evaluation, flags):
    run_main(f"--env LargeReward-v0 --method reinforce-baseline --seed 9 {flags}")
    progress, _ = parse_output(capsys.readouterr().out)
    assert len(progress) == 7
    assert progress == train_and_parse("LargeReward-v0", "reinforce-baseline", 0.01, 0.5, 7, 9)[0]


@pytest.mark.parametrize("flags", ["--gamma 0", "--gamma 1", "--lr 2"])
def test_boundary_values_are_accepted(run_main, capsys, short_evaluation, flags):
    run_main(f"--env ContextualBandit-v0 --episodes 1 {flags}")
    assert len(parse_output(capsys.readouterr().out)[0]) == 1


@pytest.mark.filterwarnings("ignore:.*WARN")  # Gymnasium also warns about some of these.
@pytest.mark.parametrize(
    "arguments, cause",
    [
        *[(f"--lr {lr}", "lr must be positive") for lr in ["0", "-1", "nan", "inf", "1e38"]],
        *[(f"--gamma {gamma}", "gamma must be between") for gamma in ["-0.1", "1.1", "nan"]],
        *[(f"--episodes {count}", "episodes must be at least 1") for count in [0, -1]],
        ("--seed -1", "seed must be at least 0"),
        *[(f"--env {name}", "must be an ID, module:ID") for name in ["a:b:c", ":A", "./a.py:A"]],
        ("--env Hopper-v3", "moved to the gymnasium-robotics project"),
        ("--env cartpole-v1", "Did you mean"),
        ("--env missing:Env-v0", "No module named 'missing'"),
        ("--env Pendulum-v1", "action_space must be Discrete"),
        ("--lr 1e30", "lr is too high"),
        ("--lr 9e35 --method reinforce-baseline", "lr is too high"),
    ],
)
def test_invalid_input_gets_one_line(run_main, arguments, cause):
    with pytest.raises(SystemExit) as exit_info:
        run_main(arguments)
    assert cause in exit_info.value.code  # Python prints a string code, and exits with status 1.
    assert "\n" not in exit_info.value.code


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize(
    "state, cause", [(np.full(4, np.nan), "a state was NaN"), (np.zeros(3), r"shape \(4,\)")]
)
def test_invalid_state_gets_one_line(run_main, register_env, state, cause):
    env = gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda _: state, None)
    with pytest.raises(SystemExit, match=cause):
        run_main(f"--env {register_env(lambda: env)}")


@pytest.mark.parametrize("bug_location", ["constructor", "step"])
def test_environment_bug_keeps_traceback(run_main, register_env, bug_location):
    def raise_error(*_):
        raise ValueError("bug")

    env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), raise_error)
    with pytest.raises(ValueError, match="bug") as error:
        run_main(
            f"--env {register_env(raise_error if bug_location == 'constructor' else lambda: env)}"
        )
    assert error.traceback[-1].name == "raise_error"


def test_keyboard_interrupt_exits_quietly(run_main, monkeypatch, capsys):
    """Calls Python's SIGINT handler directly, since a background job ignores the signal."""
    monkeypatch.setattr(
        ac, "td_episode", lambda *_: signal.default_int_handler(signal.SIGINT, None)
    )
    with pytest.raises((SystemExit, KeyboardInterrupt), match="130"):
        run_main("")
    assert capsys.readouterr().err == ""


def test_lines_are_flushed_and_closed_pipe_exits_quietly():
    with start_python(SCRIPT_PATH, "--episodes", "1000") as process:
        first_chunk = os.read(process.stdout.fileno(), 65536)
        process.stdout.close()
        assert 0 < len(first_chunk) < 4000  # An unflushed buffer holds 8,192 bytes or more.
        assert (process.stderr.read(), process.wait()) == ("", 0)
