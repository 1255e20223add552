"""Every snippet in the README works as written."""

import re

import gymnasium as gym
import pytest

from tests.benchmark.ablations import ENTROPY_BONUS
from tests.helpers import SCRIPT_PATH, parse_output

README = SCRIPT_PATH.with_name("README.md").read_text(encoding="utf-8")
LOOP, SGD_LINES, ENV_MODULE, ENV_OBJECT = re.findall(r"```python\n(.*?)```", README, re.DOTALL)


@pytest.fixture(autouse=True)
def isolate_snippets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    gym.registry.pop("Walk-v0", None)


def find_inline_code(prefix):
    return re.search(f"`({re.escape(prefix)}.*?)`", README)[1]


def test_sample_output_has_script_format():
    sample = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1]
    progress, (evaluation,) = parse_output(sample.replace("...\n", ""))
    assert evaluation.steps == progress[-1].steps


def test_loop_learns_and_reloads(capsys):
    names = {}
    exec(LOOP.replace("\nagent = ", "\nenv.reset(seed=0)\nagent = "), names)
    returns = [float(line) for line in capsys.readouterr().out.splitlines()]
    assert (len(returns), max(returns)) == (50, 500)
    assert names["agent"].scale.step_count == sum(returns)


def test_env_module_runs_from_command_line(run_main, tmp_path, capsys):
    (tmp_path / "my_envs.py").write_text(ENV_MODULE)
    command = "python actor_critic.py"
    run_main(find_inline_code(f"{command} --env").removeprefix(command))
    assert parse_output(capsys.readouterr().out)[1][-1].mean >= -8


def test_env_object_and_greedy_action(capsys):
    names = {}
    exec(ENV_MODULE + ENV_OBJECT, names)
    assert parse_output(capsys.readouterr().out)[1][-1].mean >= -8
    assert len(names["returns"]) == 200
    assert eval(find_inline_code("int(env."), names | {"state": 0}) == 1


def test_quoted_lines_match_script_and_benchmark():
    for line in SGD_LINES.splitlines():
        assert line.split("  #")[0] in SCRIPT_PATH.read_text()
    assert f"{find_inline_code('entropy =')}; {find_inline_code('actor_loss -=')}" == ENTROPY_BONUS
