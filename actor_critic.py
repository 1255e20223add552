"""One-step actor-critic on CartPole (Sutton and Barto, Reinforcement Learning, 2018, 13.5).

The agent observes a state s (the cart's position and velocity, the pole's angle and angular
velocity), pushes left or right (the action a), and receives a reward r = 1 and the next state s'.
An episode terminates when the pole falls or the cart leaves the track, and is truncated (stopped
by a time limit) after 500 steps. Its (undiscounted) return is the sum of its rewards.

The actor, with parameters theta, is the policy pi(a|s): the probability of each action. The critic,
with parameters w, estimates the state value V(s): the expectation of r + gamma r' + gamma^2 r'' ...
from s onward, where the discount factor gamma makes distant rewards count less. The terms after r
have the expectation gamma V(s'), so one step gives a target for V(s). Learning an estimate from a
later estimate is bootstrapping, and doing so after one step is TD(0). At every step:

    delta  = r + gamma V(s') - V(s)           the temporal-difference (TD) error
    theta += alpha delta grad log pi(a|s)     actor: make a more probable if delta is positive
    w     += beta delta grad V(s)             critic: move V(s) toward the target

alpha and beta are step sizes, and grad is the gradient with respect to the updated parameters.
"""

import argparse
import math
import os
import random
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
import torch
from gymnasium.wrappers import TimeLimit
from torch import Tensor, nn

# ---- Part 1. TD(0) actor-critic ----
LR = 0.01  # The initial learning rate (lr), for one-step SGD. Try 0.003 with n-step targets.
LR_DECAY_STEPS = 60_000  # The learning rate has decayed to half of LR at this step.
ACTOR_LOSS_WEIGHT = 0.7  # Reduces alpha but not beta, as the actor relies on the critic's estimate.
GAMMA = 0.99
HIDDEN_SIZE = 64
INPUT_LAYER_GAIN = 0.6  # Scales the initial weights: an update is then larger relative to them.
VALUE_SCALE_FACTOR = 5  # V(s) = the critic's output * this * the rewards' root mean square (RMS).
MAX_Z_SCORE = 10  # Bounds outliers: states in standard deviations, and rewards in RMS.
EPSILON = 1e-30  # Prevents division by zero.


class InputError(ValueError):
    """An invalid argument, state or environment. main() prints it without a traceback."""


class Normalizer(nn.Module):
    """Running statistics that remove the units of states and rewards, so one lr suits many tasks.

    It is the identity until it is updated, as td_episode does: with s and then r, at each step.
    """

    def __init__(self, state_size: int) -> None:
        super().__init__()
        self.step_count = 0
        self.state_mean = np.zeros(state_size)
        self.state_variance = np.zeros(state_size)
        self.reward_mean_square = 0.0  # Not centered: that would make all of CartPole's rewards 0.

    def update_state_stats(self, state: Tensor) -> None:
        """Count one step, and update the mean and the variance by Welford's online algorithm."""
        self.step_count += 1
        rate = 1 / self.step_count
        deviation = state.numpy() - self.state_mean
        self.state_mean += rate * deviation
        self.state_variance += rate * ((1 - rate) * deviation**2 - self.state_variance)

    def update_reward_stats(self, reward: float) -> None:
        """Update the mean square. Its lower bound stops a rare reward from causing a huge step."""
        mean_square = self.reward_mean_square
        mean_square += (reward**2 - mean_square) / self.step_count
        self.reward_mean_square = max(mean_square, (reward / MAX_Z_SCORE) ** 2, EPSILON**2)

    def normalize_state(self, state: Tensor) -> Tensor:
        """Return each feature's z-score: its distance from the mean, in standard deviations."""
        if state.shape[-1:] != self.state_mean.shape:
            raise InputError(f"state must have {len(self.state_mean)} features, not {state.shape}")
        if self.step_count == 0:
            return state.float()
        z_score = (state.numpy() - self.state_mean) / (np.sqrt(self.state_variance) + EPSILON)
        return torch.from_numpy(z_score.clip(-MAX_Z_SCORE, MAX_Z_SCORE).astype(np.float32))

    def get_value_scale(self) -> float:
        """Return c, the factor from the critic's output to V(s). On CartPole it is 5."""
        if self.reward_mean_square == 0:  # No reward yet. At step 1, c = 1 would assume the units.
            return EPSILON if self.step_count == 1 else 1.0
        return VALUE_SCALE_FACTOR * math.sqrt(self.reward_mean_square)

    def get_extra_state(self) -> tuple:  # PyTorch saves this with the weights, in state_dict().
        mean, variance = self.state_mean.tolist(), self.state_variance.tolist()
        return self.step_count, self.reward_mean_square, mean, variance

    def set_extra_state(self, extra_state: tuple) -> None:
        self.step_count, self.reward_mean_square = extra_state[:2]
        self.state_mean, self.state_variance = np.array(extra_state[2:])


def sample_action(log_probs: Tensor) -> int:
    """Sample an action's index from the policy. This is the only source of exploration."""
    try:
        return int(torch.multinomial(log_probs.exp(), num_samples=1))
    except RuntimeError as error:
        raise FloatingPointError("policy is NaN: lr is too high, or a state was NaN") from error


class ActorCritic(nn.Module):
    """Shared hidden layers (the trunk), and one output layer (head) each for actor and critic.

    The trunk belongs to both theta and w, so it receives the sum of the two updates. A training
    loop learns faster if it updates self.scale and divides delta by c, as td_episode does.
    """

    def __init__(self, observation_space: gym.Space, action_space: gym.spaces.Discrete) -> None:
        super().__init__()
        self.observation_space = observation_space
        self.first_action = int(action_space.start)  # The action with index 0; usually 0.
        state_size = gym.spaces.flatdim(observation_space)
        self.scale = Normalizer(state_size)
        input_layer = nn.Linear(state_size, HIDDEN_SIZE)
        self.trunk = nn.Sequential(  # For more depth, append Linear, LayerNorm and Tanh again.
            input_layer,
            nn.LayerNorm(HIDDEN_SIZE, elementwise_affine=False),  # Keeps Tanh from saturating.
            nn.Tanh(),
        )
        self.actor = nn.Linear(HIDDEN_SIZE, int(action_space.n))
        self.critic = nn.Linear(HIDDEN_SIZE, 1)
        with torch.no_grad():
            input_layer.weight.mul_(INPUT_LAYER_GAIN)
            input_layer.bias.mul_(INPUT_LAYER_GAIN)
        for output_layer in self.actor, self.critic:  # Start with a uniform policy and V = 0.
            nn.init.zeros_(output_layer.weight)
            nn.init.zeros_(output_layer.bias)

    def flatten_state(self, state: Any) -> Tensor:
        """Copy one state from the environment into a vector. A Discrete state becomes one-hot."""
        shape = self.observation_space.shape  # None for a Dict or a Tuple.
        if shape is not None and np.size(state) != math.prod(shape):
            raise InputError(f"state must have shape {shape}, not {np.shape(state)}")
        return torch.from_numpy(np.array(gym.spaces.flatten(self.observation_space, state), float))

    def forward(self, state: Any) -> tuple[Tensor, Tensor]:
        """Return log pi(a|s) for every a, and V(s). A tensor is one flattened state or a batch."""
        if not isinstance(state, Tensor):
            state = self.flatten_state(state)
        features = self.trunk(self.scale.normalize_state(state))
        log_probs = self.actor(features).log_softmax(dim=-1)
        value = self.critic(features).squeeze(-1) * self.scale.get_value_scale()
        return log_probs, value

    @torch.inference_mode()
    def act(self, state: Any) -> int:
        """Sample an action to pass to env.step()."""
        log_probs, _ = self(state)
        return self.first_action + sample_action(log_probs)

    @torch.inference_mode()
    def value(self, state: Any) -> float:
        """Return V(s) as a float, which has no gradient."""
        _, value = self(state)
        return value.item()


def td_episode(
    agent: ActorCritic,
    env: gym.Env,
    lr: float = LR,
    gamma: float = GAMMA,
    optimizer: torch.optim.Optimizer | None = None,
) -> float:
    """Run one episode with an update at every step. Return the sum of its rewards.

    A given optimizer replaces SGD, lr and the decay. Adam needs lr=0.001, as LR is too high for it.
    """
    if optimizer is None:  # Decay lets the policy converge. SGD is stateless, so we can rebuild it.
        decay = 1 + agent.scale.step_count / LR_DECAY_STEPS
        optimizer = torch.optim.SGD(agent.parameters(), lr=lr / decay)
    state, _ = env.reset()
    episode_return = 0.0
    while True:
        state = agent.flatten_state(state)
        agent.scale.update_state_stats(state)
        log_probs, value = agent(state)
        action_index = sample_action(log_probs)
        next_state, reward, terminated, truncated, _ = env.step(agent.first_action + action_index)
        reward = float(reward)

        # No reward follows a terminal state, so its value is 0. After truncation, we bootstrap.
        # The target depends on w but gets no gradient, which makes this a semi-gradient update.
        next_value = 0.0 if terminated else agent.value(next_state)
        td_target = reward + gamma * next_value
        delta = td_target - value

        # Dividing by the value scale c removes the rewards' units. A new reward can change c,
        # so we record it only after computing V(s) and V(s'), which must share one scale.
        agent.scale.update_reward_stats(reward)
        scaled_delta = delta / agent.scale.get_value_scale()

        # SGD on these losses is the two update rules, with alpha = ACTOR_LOSS_WEIGHT lr / c and
        # beta = 2 lr / c^2 for the decayed lr.
        # detach() keeps the actor's loss from backpropagating through delta.
        actor_loss = -scaled_delta.detach() * log_probs[action_index]
        critic_loss = scaled_delta**2
        loss = ACTOR_LOSS_WEIGHT * actor_loss + critic_loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        episode_return += reward
        if terminated or truncated:
            return episode_return
        state = next_state


# ---- Part 2. The policy gradient, and how to reduce its variance (sections 13.3 and 13.4) ----
# A trajectory is one episode's states, actions and rewards, and p is its probability. The
# reward-to-go is G[t] = r[t] + gamma r[t+1] + ... to its end. We maximize J = E G[0], where E is
# the expectation over trajectories. With g[t] = grad log pi(a|s) at step t, the policy gradient is
#
#   grad J = sum over trajectories of G[0] grad p
#          = E G[0] grad log p                     since grad p = p grad log p
#          = E sum_t g[t] G[0]                 (1) log p = sum_t log pi + terms without theta
#          = E sum_t g[t] (G[0] - b[t])        (2) for any baseline b[t] fixed before a is sampled
#          = E sum_t g[t] gamma^t G[t]         (3) b[t] = G[0] - gamma^t G[t], the rewards before t
#          = E sum_t g[t] gamma^t (G[t] - V)   (4) b[t] from (3), plus gamma^t V(s)
#          = E sum_t g[t] gamma^t (Q - V)          the action value Q(s,a) is E G[t] given s and a
#
# (2) holds because, given the past, E g[t] = sum_a pi grad log pi = grad sum_a pi = grad 1 = 0.
# So a baseline adds no bias, and one that predicts G[0] well tends to reduce the variance.
# V(s) is the expectation of Q(s,a) over actions, and Q - V is the advantage of a. The TD target
# also estimates Q, so delta estimates the advantage: with lower variance than G[t] - V, but with a
# bias while V is wrong. Part 1 also omits the textbook's gamma^t, as most implementations do: that
# is another bias, but late steps then count as much as early ones.
#
# A Monte Carlo method estimates one of (1) to (4) from a complete trajectory, without
# bootstrapping. Sutton and Barto's REINFORCE is (3), and their REINFORCE with baseline is (4).
MONTE_CARLO_METHODS = ("reinforce", "average-baseline", "reward-to-go", "reinforce-baseline")
MONTE_CARLO_LR = 0.003
CRITIC_LR_FACTOR = 10  # With one update per episode, the critic's head needs larger steps.
MEAN_WINDOW = 10  # The number of recent episodes in a mean return.


def sample_trajectory(agent: ActorCritic, env: gym.Env) -> Iterator[tuple[Tensor, int, float]]:
    """Run one episode without updates. Yield each step's flattened state, action and reward."""
    next_state, _ = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        state = agent.flatten_state(next_state)
        action = agent.act(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        yield state, action, float(reward)


def make_monte_carlo_optimizer(agent: ActorCritic, method: str, lr: float) -> torch.optim.Optimizer:
    """Use Adam: the gradient grows with the episode's length, but Adam's step does not."""
    parameter_groups = [
        {"params": parameter, "lr": CRITIC_LR_FACTOR * lr if name.startswith("critic.") else lr}
        for name, parameter in agent.named_parameters()
    ]
    # In (1) and (3), variance often makes a poor policy almost deterministic, which ends
    # exploration. Weight decay counters this premature convergence.
    return torch.optim.AdamW(parameter_groups, weight_decay=0 if "baseline" in method else 1)


def monte_carlo_episode(
    agent: ActorCritic,
    env: gym.Env,
    method: str,
    gamma: float,
    optimizer: torch.optim.Optimizer,
    past_returns: list[float],
) -> float:
    """Run one episode, then update once. Append its G[0] to past_returns, for baseline (2)."""
    states, actions, rewards = zip(*sample_trajectory(agent, env), strict=True)
    for state, reward in zip(states, rewards, strict=True):
        agent.scale.update_state_stats(state)
        agent.scale.update_reward_stats(reward)
    rewards_to_go = list(rewards)  # Without bootstrapping, truncation ends the sum too.
    for t in reversed(range(len(rewards) - 1)):
        rewards_to_go[t] += gamma * rewards_to_go[t + 1]
    baseline = float(np.mean(past_returns[-MEAN_WINDOW:])) if past_returns else 0.0
    past_returns.append(rewards_to_go[0])

    log_probs, V = agent(torch.stack(states))
    G = torch.tensor(rewards_to_go)
    timesteps = torch.arange(len(G))
    action_log_probs = log_probs[timesteps, torch.tensor(actions) - agent.first_action]
    weights = {  # The factor that multiplies g[t].
        "reinforce": G[0],  # (1)
        "average-baseline": G[0] - baseline,  # (2)
        "reward-to-go": gamma**timesteps * G,  # (3)
        "reinforce-baseline": gamma**timesteps * (G - V.detach()),  # (4)
    }[method]
    value_scale = agent.scale.get_value_scale()
    loss = -(weights / value_scale * action_log_probs).sum()
    if method == "reinforce-baseline":  # The critic's target is G[t].
        loss += (((G - V) / value_scale) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return sum(rewards)


# ---- Part 3. The environment, evaluation, the training loop and the command line ----
METHODS = ("td", *MONTE_CARLO_METHODS)
BUDGET_EPISODES, BUDGET_STEPS = 1000, 30_000  # An unsolved run ends when both are spent.
MAX_EPISODE_STEPS = 10_000  # Without a TimeLimit wrapper, a longer episode is cut off.
CUTOFF_MESSAGE = f"episodes over {MAX_EPISODE_STEPS} steps are cut off: set max_episode_steps"
MIN_EVAL_EPISODES = 40  # Fewer would often miss a failure that occurs in 1 episode of 10.
MIN_EVAL_STEPS, MAX_EVAL_STEPS = 10_000, 200_000
EVAL_MARGIN = 3  # In standard errors: a mean that is closer to the threshold is inconclusive.
EVAL_RATIO = 4  # The ratio of a failed evaluation's episodes to the training before the next one.
LOG_ALL_UNTIL, LOG_INTERVAL = 200, 100  # Print the first 200 episodes, then every 100th.


class Evaluation(NamedTuple):
    mean_return: float
    standard_error: float
    episode_count: int
    any_cut_off: bool


def check_input(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def convert_reward(reward: Any) -> float:
    if np.size(reward) == 1 and math.isfinite(number := float(np.asarray(reward).item())):
        return number
    raise InputError(f"reward must be one finite number, not {reward}")


def list_wrappers(env: object) -> list[gym.Wrapper]:
    return [env, *list_wrappers(env.env)] if isinstance(env, gym.Wrapper) else []


def make_env(env_id: str | gym.Env, seed: int, stack: ExitStack, **kwargs: Any) -> gym.Env:
    """Return a checked, seeded and time-limited environment. If we create it, stack closes it."""
    # Generators with equal seeds would produce equal numbers, so derive one seed for each.
    seeds = np.random.SeedSequence(seed).generate_state(6).tolist()
    torch.manual_seed(seeds[0])
    np.random.seed(seeds[1])
    random.seed(seeds[2])
    if isinstance(env_id, gym.Env):
        env: gym.Env = gym.wrappers.PassiveEnvChecker(env_id)
    else:
        is_id = isinstance(env_id, str) and re.fullmatch(r"(\w[\w.]*:)?[^:]+", env_id)
        check_input(is_id, f"env_id must be an ID, module:ID or a gymnasium.Env, not {env_id!r}")
        env = stack.enter_context(gym.make(env_id, **kwargs))
    check_input(
        isinstance(env.action_space, gym.spaces.Discrete),
        f"action_space must be Discrete, not {type(env.action_space).__name__}: list the actions, "
        "then train on TransformAction(env, lambda index: actions[index], Discrete(len(actions)))",
    )
    try:
        gym.spaces.flatdim(env.observation_space)
    except (ValueError, NotImplementedError) as error:
        raise InputError("states must flatten to a vector: use TransformObservation") from error
    env.observation_space.seed(seeds[3])
    env.action_space.seed(seeds[4])
    check_input(isinstance(env.reset(seed=seeds[5]), tuple), "reset() must return (state, info)")
    env = gym.wrappers.TransformReward(env, convert_reward)
    has_limit = any(isinstance(wrapper, TimeLimit) for wrapper in list_wrappers(env))
    # With the extra step, an episode that ends by itself at MAX_EPISODE_STEPS is not cut off.
    return env if has_limit else TimeLimit(env, MAX_EPISODE_STEPS + 1)


def is_cut_off(env: gym.Env, episode_length: int) -> bool:
    """Return whether make_env's time limit, which is the outermost wrapper, ended an episode."""
    return isinstance(env, TimeLimit) and episode_length > MAX_EPISODE_STEPS


def make_render_env(env_id: Any, seed: int, stack: ExitStack, modes: list[str]) -> gym.Env:
    """Return a copy with a window. Render its first frame now, so as to fail before training."""
    mode = "rgb_array" if "rgb_array" in modes else "human"
    check_input(mode in modes, f"cannot render {env_id}: its render_modes are {modes}")
    try:
        env = make_env(env_id, seed, stack, render_mode=mode)
        if mode == "rgb_array":
            env = stack.enter_context(gym.wrappers.HumanRendering(env))
        env.reset()
        env.render()
    except Exception as error:
        raise InputError(f"cannot render {env_id}: {error!r}") from error
    return env


def get_reward_threshold(env_id: str | gym.Env, env: gym.Env) -> float:
    """Return the mean return that solves the task, or infinity if no threshold applies."""
    for wrapper in list_wrappers(env_id):  # A threshold describes the rewards from gym.make().
        is_custom = not wrapper.step.__module__.startswith("gymnasium.")
        if is_custom or isinstance(wrapper, gym.RewardWrapper | gym.wrappers.NormalizeReward):
            print(f"note: no reward_threshold applies: {wrapper.class_name()} may change rewards")
            return math.inf
    threshold = getattr(env.unwrapped.spec, "reward_threshold", None)
    # The tolerance is for rounding: in floating point, nine times 0.3 is less than 2.7.
    return math.inf if threshold is None else threshold - 1e-6 * abs(threshold) - 1e-12


def evaluate_policy(agent: ActorCritic, env: gym.Env, min_episodes: int) -> Evaluation:
    """Estimate the expected return, with the agent and any normalizing wrappers frozen."""
    normalizers = [w for w in list_wrappers(env) if getattr(w, "update_running_mean", False)]
    for wrapper in normalizers:
        wrapper.set_wrapper_attr("update_running_mean", False)
    returns: list[float] = []
    step_count, any_cut_off = 0, False
    while len(returns) < min_episodes or step_count < MIN_EVAL_STEPS:
        rewards = [reward for _, _, reward in sample_trajectory(agent, env)]
        returns.append(sum(rewards))
        step_count += len(rewards)
        any_cut_off |= is_cut_off(env, len(rewards))
        if step_count >= MAX_EVAL_STEPS and len(returns) > 1:
            break
    for wrapper in normalizers:
        wrapper.set_wrapper_attr("update_running_mean", True)
    standard_error = np.std(returns, ddof=1) / math.sqrt(len(returns))
    return Evaluation(float(np.mean(returns)), standard_error, len(returns), any_cut_off)


def print_progress(returns: list[float], steps: int, value: float | None, threshold: float) -> None:
    """Print the latest episode. value is V(s0), the critic's estimate for one initial state."""
    line = f"episode {len(returns):<4} steps {steps:<6} return {returns[-1]:<6.4g} "
    line += f"mean {np.mean(returns[-MEAN_WINDOW:]):<6.4g} "
    if value is not None:
        line += f"V(s0) {value:<6.4g} "
    if threshold < math.inf:  # A bar from 0, or from the lowest early return, to the threshold.
        line += "#" * round(np.interp(returns[-1], [min(0, *returns[:10]), threshold], [0, 15]))
    print(line.rstrip(), flush=True)


def run_training_loop(
    agent: ActorCritic,
    env: gym.Env,
    method: str,
    lr: float,
    gamma: float,
    episodes: int | None,
    threshold: float,
) -> tuple[list[float], Evaluation]:
    """Run an episode, print it, and decide whether to stop. Return the returns and the result."""
    if method != "td":
        optimizer = make_monte_carlo_optimizer(agent, method, lr)
    initial_state = agent.flatten_state(env.reset()[0])
    returns: list[float] = []
    past_returns: list[float] = []  # Discounted, for the average baseline.
    eval_episodes, next_eval_episode = MIN_EVAL_EPISODES, MEAN_WINDOW
    while True:
        if method == "td":
            returns.append(td_episode(agent, env, lr, gamma))
        else:
            returns.append(monte_carlo_episode(agent, env, method, gamma, optimizer, past_returns))

        episode, step_count = len(returns), agent.scale.step_count
        if episode == 1 and is_cut_off(env, step_count):
            print(f"note: {CUTOFF_MESSAGE}")
        is_budget_spent = episode >= BUDGET_EPISODES and step_count >= BUDGET_STEPS
        is_last = episode >= episodes if episodes else is_budget_spent
        at_threshold = np.mean(returns[-MEAN_WINDOW:]) >= threshold
        is_eval_due = is_last or (not episodes and at_threshold and episode >= next_eval_episode)
        if is_eval_due or episode <= LOG_ALL_UNTIL or episode % LOG_INTERVAL == 0:
            value = agent.value(initial_state) if method in ("td", "reinforce-baseline") else None
            print_progress(returns, step_count, value, threshold)

        # Repeated evaluations yield false positives, so stopping early takes a margin, and each
        # failure doubles eval_episodes. next_eval_episode bounds the time spent in evaluation.
        if is_eval_due:
            evaluation = evaluate_policy(agent, env, eval_episodes)
            margin = EVAL_MARGIN * evaluation.standard_error
            if is_last and abs(evaluation.mean_return - threshold) < margin:  # Inconclusive.
                evaluation = evaluate_policy(agent, env, 10 * eval_episodes)
            if is_last or evaluation.mean_return - margin >= threshold:
                return returns, evaluation
            eval_episodes *= 2
            next_eval_episode = episode + evaluation.episode_count // EVAL_RATIO


def print_result(evaluation: Evaluation, threshold: float, steps: int, seconds: float) -> None:
    mean_return, standard_error, episode_count, any_cut_off = evaluation
    status = "Solved" if mean_return >= threshold else "Not solved"
    line = "Finished" if any_cut_off or threshold == math.inf else status
    line += f": evaluation mean {mean_return:.5g} +/- {standard_error:.3g} "
    line += f"over {episode_count} episodes, after {steps} steps and {seconds:.1f} s"
    print(f"{line} ({CUTOFF_MESSAGE})" if any_cut_off else line, flush=True)


def train(
    env_id: str | gym.Env = "CartPole-v1",
    method: str = "td",
    lr: float | None = None,
    gamma: float = GAMMA,
    episodes: int | None = None,
    seed: int = 0,
    render: bool = False,
) -> tuple[list[float], ActorCritic]:
    """Train for `episodes` episodes, or until solved. Return their returns and the agent."""
    if lr is None:
        lr = LR if method == "td" else MONTE_CARLO_LR
    check_input(method in METHODS, f"method must be one of {', '.join(METHODS)}, not {method!r}")
    check_input(0 < lr < 1e36, f"lr must be positive and below 1e36, not {lr}")
    check_input(0 <= gamma <= 1, f"gamma must be between 0 and 1, not {gamma}")
    check_input(episodes is None or episodes >= 1, f"episodes must be at least 1, not {episodes}")
    check_input(seed >= 0, f"seed must be at least 0, not {seed}")
    check_input(isinstance(env_id, str) or not render, "render=True needs an ID as env_id")
    torch.set_num_threads(1)  # The network is too small to gain from more.
    start_time = time.perf_counter()
    with ExitStack() as stack:  # Closing one pygame environment closes every window, so close last.
        env = make_env(env_id, seed, stack)
        if render:
            render_env = make_render_env(env_id, seed, stack, env.metadata.get("render_modes", []))
        threshold = get_reward_threshold(env_id, env)
        agent = ActorCritic(env.observation_space, cast(gym.spaces.Discrete, env.action_space))
        returns, evaluation = run_training_loop(agent, env, method, lr, gamma, episodes, threshold)
        seconds = time.perf_counter() - start_time
        print_result(evaluation, threshold, agent.scale.step_count, seconds)
        if render:
            for _ in sample_trajectory(agent, render_env):
                render_env.render()
    return returns, agent


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Train an actor-critic agent.", argument_default=argparse.SUPPRESS
    )
    add = parser.add_argument  # An omitted flag takes its default from train().
    add("--lr", "--learning-rate", type=float, help=f"default: {LR} for td, else {MONTE_CARLO_LR}")
    add("--gamma", "--discount-factor", type=float, help=f"from 0 to 1 (default: {GAMMA})")
    add("--episodes", "--num-episodes", type=int, help="exact count (default: until solved)")
    add("--seed", type=int, help="random seed (default: 0)")
    add("--method", choices=METHODS, help="policy gradient estimator (default: td)")
    add("--env", dest="env_id", help="Gymnasium ID or module:ID (default: CartPole-v1)")
    add("--render", action="store_true", help="render one episode after training")
    sys.path.append(os.getcwd())  # Lets --env module:ID import from the working directory.
    try:
        train(**vars(parser.parse_args()))
    except (InputError, FloatingPointError, ImportError, gym.error.Error) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # The pipe was closed, as by `| head`: exit without flushing.
        os._exit(0)


if __name__ == "__main__":
    main()
