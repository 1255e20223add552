"""The command line: real processes, flags, error messages, signals and pipes."""

import math
import os
import subprocess
import sys
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pytest

import actor_critic as ac
from tests.envs import ChainEnv
from tests.helpers import SCRIPT_PATH, parse_output

TIMEOUT_SECONDS = 300
RENDER_CODE = """
import actor_critic, gymnasium
actor_critic.MIN_EVAL_EPISODES = 2
actor_critic.EVAL_STEP_RATIO = 0
env = gymnasium.make("CartPole-v1", render_mode="human")
env.reset()
actor_critic.train(env, episodes=1)
"""

BROKEN_PIPE_MODULE = """
import gymnasium as gym

def raise_broken_pipe(reward):
    raise BrokenPipeError("lost the simulator")

def make_env():
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), raise_broken_pipe)

gym.register("Remote-v0", make_env)
"""


@pytest.fixture(autouse=True)
def configure_subprocesses(monkeypatch):
    """Use buffered ASCII output, and the real video driver: the dummy one hides a crash."""
    monkeypatch.chdir(SCRIPT_PATH.parent)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)


def run_python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True, timeout=TIMEOUT_SECONDS)


def test_defaults_reach_threshold_without_warnings(capfd):
    output = run_python("-W", "error", SCRIPT_PATH)
    progress, (*_, evaluation) = parse_output(output)
    assert capfd.readouterr().err == ""
    assert all(len(line) <= 80 for line in output.splitlines() if "evaluation" not in line)
    returns = [line.episode_return for line in progress]
    assert [line.steps for line in progress] == np.cumsum(returns).tolist()
    assert evaluation.threshold == 475
    assert evaluation.mean - 3 * evaluation.standard_error >= 475
    assert evaluation.steps == progress[-1].steps
    assert evaluation.steps < 30_000
    assert 0 < evaluation.seconds < TIMEOUT_SECONDS


@pytest.mark.parametrize(
    "arguments", [[SCRIPT_PATH, "--episodes=1", "--render"], ["-c", RENDER_CODE]]
)
def test_window_does_not_crash_interpreter(arguments):
    assert "evaluation mean" in run_python(*arguments)


def test_import_has_no_output(capfd):
    assert run_python("-c", "import actor_critic", "-x") == ""
    assert capfd.readouterr().err == ""


def test_benchmark_help_needs_no_optional_library():
    code = """
import runpy, sys
sys.modules.update(stable_baselines3=None, matplotlib=None, PIL=None)
runpy.run_module("tests.benchmark.run", run_name="__main__")
"""
    assert "compare_with_ppo" in run_python("-c", code, "--help")


@pytest.mark.parametrize("module_name", ["my-envs", "2d envs"])
def test_module_name_may_be_any_file_name(run_main, monkeypatch, tmp_path, capsys, module_name):
    (tmp_path / f"{module_name}.py").write_text("print('note: imported')")
    monkeypatch.chdir(tmp_path)
    run_main(f"--env '{module_name}:CartPole-v1' --episodes 1")
    assert capsys.readouterr().out.startswith("note: imported\nnote: mean")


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
    defaults = ["0.007 for td, else 0.003", "0.99", "0)", "td)", "CartPole-v1"]
    assert all(f"default: {default}" in text for default in defaults)
    assert "on CartPole until it reaches the reward threshold or timeout" in text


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
        ("--lr 0", "lr must be positive"),
        ("--lr -1", "lr must be positive"),
        ("--lr nan", "lr must be positive"),
        ("--lr inf", "lr must be positive"),
        ("--lr 1e38", "lr must be positive"),
        ("--gamma -0.1", "gamma must be between"),
        ("--gamma 1.1", "gamma must be between"),
        ("--gamma nan", "gamma must be between"),
        ("--episodes 0", "episodes must be at least 1"),
        ("--episodes -1", "episodes must be at least 1"),
        ("--seed -1", "seed must be at least 0"),
        ("--env a:b:c", "must be an ID or module:ID"),
        ("--env :A", "must be an ID or module:ID"),
        ("--env ./a.py:A", "must be an ID or module:ID"),
        ("--env envs/a.py:A", "No module named 'envs/a'"),
        ("--env Hopper-v3", "moved to the gymnasium-robotics project"),
        ("--env cartpole-v1", "Did you mean"),
        ("--env missing:Env-v0", "No module named 'missing'"),
        ("--env Pendulum-v1", "action_space must be Discrete"),
        ("--env GoalGrid-v0 --render", "render needs human or rgb_array in render_modes"),
        ("--lr 9e29 --method reinforce-baseline", "lr is too high"),
    ],
)
def test_invalid_input_gets_one_line(run_main, arguments, cause):
    with pytest.raises(SystemExit) as exit_info:
        run_main(arguments)
    assert cause in exit_info.value.code  # Python prints a string code, and exits with status 1.
    assert "\n" not in exit_info.value.code


@pytest.mark.filterwarnings("ignore:.*The reward is")  # Gymnasium warns about these rewards.
@pytest.mark.parametrize("method", ["td", "reinforce"])
@pytest.mark.parametrize("episodes", [1, 5])
@pytest.mark.parametrize("reward", [math.nan, math.inf, -math.inf])
def test_non_finite_return_gets_one_line(run_main, register_env, reward, episodes, method):
    env_id = register_env(lambda: ChainEnv([1.0, reward]), reward_threshold=5)
    with pytest.raises(SystemExit, match="^error: policy is NaN: .* env returned NaN$"):
        run_main(f"--env {env_id} --episodes {episodes} --method {method}")


def test_environment_error_keeps_traceback(run_main, register_env):
    env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: float("typo"))
    with pytest.raises(ValueError, match="typo"):
        run_main(f"--env {register_env(lambda: env)}")


def test_keyboard_interrupt_exits_without_traceback(run_main, monkeypatch):
    monkeypatch.setattr(ac, "td_episode", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises((SystemExit, KeyboardInterrupt), match="130"):
        run_main("")


def test_output_is_flushed_and_broken_pipe_exits_without_traceback():
    command = [sys.executable, SCRIPT_PATH, "--episodes", "120"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        first_chunk = os.read(process.stdout.fileno(), 65536)
        process.stdout.close()
        assert 0 < len(first_chunk) < 4000  # Without flushing, about 8,000 bytes arrive at once.
        assert process.stderr.read() == b""
        assert process.wait() == 1


def test_environment_broken_pipe_is_reported(tmp_path):
    (tmp_path / "remote.py").write_text(BROKEN_PIPE_MODULE)
    command = [sys.executable, SCRIPT_PATH, "--env", "remote:Remote-v0"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 1
    assert process.stdout.endswith(b"error: lost the simulator\n")
