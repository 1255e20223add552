"""Every snippet in the README works as written."""

import re

import gymnasium as gym
import pytest

from tests.benchmark.ablations import ENTROPY_BONUS
from tests.helpers import SCRIPT_PATH, parse_output

README = SCRIPT_PATH.with_name("README.md").read_text(encoding="utf-8")
LOOP, SAVE_AND_RESUME, ADAM, ENV_MODULE, ENV_OBJECT, CHECK_ENV = re.findall(
    r"```python\n(.*?)```", README, re.DOTALL
)


@pytest.fixture(autouse=True)
def isolate_snippets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    gym.registry.pop("Walk-v0", None)


def find_inline_code(prefix):
    return re.search(f"`({re.escape(prefix)}.*?)`", README)[1]


def test_sample_output_has_script_format():
    sample = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1]
    progress, result = parse_output(sample.replace("...\n", ""))
    assert result.steps == progress[-1].steps


def test_loop_learns_and_resumes(capsys):
    names = {}
    exec(LOOP.replace("\nagent = ", "\nenv.reset(seed=0)\nagent = "), names)
    returns = [float(line) for line in capsys.readouterr().out.splitlines()]
    assert (len(returns), max(returns)) == (50, 500)
    exec(SAVE_AND_RESUME, names)
    assert names["agent"].scale.step_count == sum(returns) + float(capsys.readouterr().out)
    exec(ADAM.replace("range(50)", "range(2)"), names)  # test_td.py checks that Adam learns.
    assert len(names["optimizer"].state) == len(list(names["agent"].parameters()))


def test_env_module_runs_from_command_line(run_main, tmp_path, capsys):
    (tmp_path / "my_envs.py").write_text(ENV_MODULE)
    command = "python actor_critic.py"
    run_main(find_inline_code(f"{command} --env").removeprefix(command))
    assert parse_output(capsys.readouterr().out)[1].status == "Solved"


def test_env_object_check_and_greedy_action(capsys):
    names = {}
    exec(ENV_MODULE + ENV_OBJECT + CHECK_ENV, names)
    assert parse_output(capsys.readouterr().out)[1].mean >= -8
    assert len(names["returns"]) == 200
    assert names["action"] in (0, 1)
    assert eval(find_inline_code("int(env."), names) == 1


def test_entropy_bonus_matches_benchmark():
    assert f"{find_inline_code('entropy =')}; {find_inline_code('actor_loss -=')}" == ENTROPY_BONUS
