"""Every snippet in the README works as written."""

import copy
import inspect
import re
from functools import partial
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pytest
import torch

import actor_critic as ac
from tests.benchmark.ablations import ENTROPY_LINES, load_script
from tests.envs import ChainEnv
from tests.helpers import SCRIPT_PATH, flatten_tensors, make_agent, parse_output

README = SCRIPT_PATH.with_name("README.md").read_text(encoding="utf-8")
SNIPPETS = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
TRAINING_CODE, LOADING_CODE, RENDERING_CODE, REQUIRED_CALLS, ENV_MODULE, ENV_OBJECT = SNIPPETS
SCALE_DELTA, LIMIT_STEP_SIZE, UPDATE_NORMALIZER = REQUIRED_CALLS.splitlines()
SCALE_DELTA_5_0 = "scaled_delta = delta / max(agent.scale.get_value_scale(), abs(reward) / 2)"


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


def test_loop_learns_and_saved_agent_can_be_evaluated_and_rendered(monkeypatch, capsys):
    namespace = {}
    exec(TRAINING_CODE.replace("\nagent = ", "\nenv.reset(seed=0)\nagent = "), namespace)
    returns = [float(line) for line in capsys.readouterr().out.splitlines()]
    assert len(returns) == 50
    assert max(returns) == 500

    del namespace["agent"]
    exec(LOADING_CODE.replace("\nagent = ", "\nenv.reset(seed=0)\nagent = "), namespace)
    assert 200 < float(capsys.readouterr().out) <= 500

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(namespace["env"].metadata, "render_fps", 0)  # Removes the frame rate limit.
    flip_display = Mock()
    monkeypatch.setattr("pygame.display.flip", flip_display)
    exec(RENDERING_CODE.replace("env.reset()", "env.reset(seed=0)"), namespace)
    assert namespace["agent"].scale.step_count == sum(returns)
    assert flip_display.call_count > 200


def run_own_loop(agent, env, optimizer, scale_delta_line):
    """Run one episode as a user would, on raw states and with the README's three calls."""
    state, _ = env.reset()
    done = False
    while not done:
        log_probs, value = agent(state)
        action = agent.act(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        next_value = 0.0 if terminated else agent.value(next_state)
        delta = reward + 0.99 * next_value - value
        namespace = {"agent": agent, "state": state, "reward": reward, "delta": delta}
        exec(scale_delta_line, namespace)
        scaled_delta = namespace["scaled_delta"]
        actor_loss = -scaled_delta.detach() * log_probs[action]
        critic_loss = scaled_delta**2
        optimizer.zero_grad()
        (actor_loss + critic_loss).backward()
        exec(LIMIT_STEP_SIZE, vars(ac) | {"optimizer": optimizer, "critic_loss": critic_loss})
        optimizer.step()
        exec(UPDATE_NORMALIZER, namespace)
        done = terminated or truncated
        state = next_state


@pytest.mark.parametrize("scale_delta_line", [SCALE_DELTA, SCALE_DELTA_5_0])
@pytest.mark.parametrize("optimizer_class, lr", [(torch.optim.SGD, 0.1), (torch.optim.Adam, 0.001)])
@pytest.mark.parametrize("env_id", ["CartPole-v1", "GoalGrid-v0"])
def test_own_loop_matches_td_episode(env_id, optimizer_class, lr, scale_delta_line):
    def train_agent(run_episode):
        torch.manual_seed(0)
        env = gym.make(env_id)
        env.reset(seed=0)
        agent = make_agent(env)
        optimizer = optimizer_class(agent.parameters(), lr=lr)
        for _ in range(5):
            run_episode(agent, env, optimizer=optimizer)
        assert agent.actor.weight.any()
        return flatten_tensors(agent.parameters())

    actual = train_agent(partial(run_own_loop, scale_delta_line=scale_delta_line))
    np.testing.assert_array_equal(actual, train_agent(ac.td_episode))


def test_td_episode_contains_own_loop_lines():
    for line in REQUIRED_CALLS.splitlines():
        assert line.split("  #")[0] in inspect.getsource(ac.td_episode)


def test_target_network_copies_statistics_without_sharing_them():
    env = ChainEnv()
    agent = make_agent(env)
    ac.td_episode(agent, env)
    namespace = {"agent": agent, "copy": copy}
    for prefix in "target =", "target.load":
        exec(find_inline_code(prefix), namespace)
        expected_value = agent.value(0)
        ac.td_episode(agent, env)
        assert namespace["target"].value(0) == expected_value
        assert agent.value(0) != expected_value


def test_env_module_runs_from_command_line(run_main, tmp_path, capsys):
    (tmp_path / "my_envs.py").write_text(ENV_MODULE)
    command = "python actor_critic.py"
    run_main(find_inline_code(f"{command} --env").removeprefix(command))
    assert parse_output(capsys.readouterr().out)[1][-1].mean >= -8


def test_env_object_and_greedy_action(capsys):
    namespace = {}
    exec(ENV_MODULE + ENV_OBJECT, namespace)
    assert parse_output(capsys.readouterr().out)[1][-1].mean >= -8
    assert len(namespace["returns"]) == 200
    assert eval(find_inline_code("int(env."), namespace | {"state": 0}) == 1


def test_entropy_bonus_fixes_premature_convergence(capsys):
    assert [find_inline_code("entropy ="), find_inline_code("actor_loss -=")] == ENTROPY_LINES
    ac.train("Dial-v0", episodes=300)
    load_script("entropy bonus").train("Dial-v0", episodes=300)
    _, (without_bonus, with_bonus) = parse_output(capsys.readouterr().out)
    assert without_bonus.mean < 0
    assert with_bonus.mean > 30
