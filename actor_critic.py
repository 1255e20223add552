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

    delta  = r + gamma V(s') - V(s)           the temporal-difference (TD) error; terminal V(s') = 0
    theta += alpha delta grad log pi(a|s)     actor: raise pi(a|s) if a did better than V(s)
    w     += beta delta grad V(s)             critic: move V(s) toward the target

alpha and beta are step sizes. Part 1 is the whole algorithm. Part 2 normalizes states and rewards,
Part 3 derives the actor's update from the policy gradient, and Part 4 is the command line.
"""

import argparse
import math
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

# ---- Part 1. TD(0) actor-critic ----
LR = 0.007  # The maximum learning rate (lr), for stochastic gradient descent (SGD).
GAMMA = 0.99
HIDDEN_SIZE = 64
INPUT_GAIN = 0.4  # Shrinks initial weights. LayerNorm restores the output, so they learn faster.


class ActorCritic(nn.Module):
    """Shared hidden layers (the trunk), and one output layer (head) each for actor and critic."""

    def __init__(self, observation_space: gym.Space, action_space: gym.spaces.Discrete) -> None:
        super().__init__()
        input_layer = nn.Linear(gym.spaces.flatdim(observation_space), HIDDEN_SIZE)
        self.trunk = nn.Sequential(
            input_layer,
            nn.LayerNorm(HIDDEN_SIZE, elementwise_affine=False),  # Gives Tanh unit-variance inputs.
            nn.Tanh(),
        )
        self.actor = nn.Linear(HIDDEN_SIZE, int(action_space.n))
        self.critic = nn.Linear(HIDDEN_SIZE, 1)
        scale_output(input_layer, INPUT_GAIN)  # This multiplies the layer's weight and bias.
        scale_output(self.actor, 0)  # With zero weights, the policy starts uniform.
        scale_output(self.critic, 0)  # V(s) starts at 0.
        self.scale = Normalizer(observation_space)  # Rescales states and values: see Part 2.
        self.first_action = int(action_space.start)  # The lowest action's number: 0 on CartPole.

    def forward(self, state: Any) -> tuple[Tensor, Tensor]:
        """Return log pi(a|s) for every action a, and V(s) in the rewards' units."""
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

    def flatten_state(self, state: Any) -> Tensor:
        """Copy a state into a vector. forward() also takes a stack of these, as a batch."""
        features = self.scale.convert_state(state).reshape(self.scale.mean.shape)
        return torch.from_numpy(features.copy())

    def update_normalizer(self, state: Any, reward: float) -> None:
        """Add a step to the statistics, and rescale the critic. Call it after optimizer.step()."""
        self.scale.update_stats(state, convert_reward(reward), self.critic)


def td_episode(
    agent: ActorCritic,
    env: gym.Env,
    lr: float = LR,
    gamma: float = GAMMA,
    optimizer: Optimizer | None = None,
) -> float:
    """Run one episode with an update at every step. Return the sum of its rewards."""
    optimizer = optimizer or torch.optim.SGD(agent.parameters(), lr=lr)
    state, _ = env.reset()
    episode_return = 0.0
    while True:
        state = agent.flatten_state(state)  # Copy it, because env.step() may reuse its array.
        log_probs, value = agent(state)
        action = sample_action(log_probs)
        next_state, reward, terminated, truncated, _ = env.step(agent.first_action + action)
        reward = convert_reward(reward)

        # No reward follows termination. Rewards would follow truncation, so we still bootstrap.
        # agent.value() returns a float, so the target has no gradient: a semi-gradient update.
        next_value = 0.0 if terminated else agent.value(next_state)
        td_target = reward + gamma * next_value
        delta = td_target - value

        # Descending these losses applies the two update rules. The shared trunk is in both theta
        # and w, so it receives their sum. detach() makes delta a constant in the actor's loss.
        scaled_delta = agent.scale.normalize_delta(delta, reward)  # Removes the rewards' units.
        actor_loss = -scaled_delta.detach() * log_probs[action]
        critic_loss = scaled_delta.pow(2)  # Its gradient is proportional to -delta grad V(s).
        optimizer.zero_grad()
        (actor_loss + critic_loss).backward()
        limit_step_size(optimizer, critic_loss)  # Shrinks the gradient if V(s) would overshoot.
        optimizer.step()

        agent.update_normalizer(state, reward)
        episode_return += reward
        if terminated or truncated:
            return episode_return
        state = next_state


def sample_action(log_probs: Tensor) -> int:
    """Sample an action's index from the policy. This is the only source of exploration."""
    try:
        return int(torch.multinomial(log_probs.detach().exp(), num_samples=1))
    except RuntimeError as error:
        raise FloatingPointError("policy is NaN: lr is too high, or env returned NaN") from error


# ---- Part 2. Normalization and a step size limit, so that one lr suits any units and network ----
# The trunk receives z-scores: each feature's distance from its mean, in standard deviations (std).
# V(s) is the critic's output times the value scale c, a multiple of the rewards' root mean square
# (RMS). Both losses use delta / c, so alpha = lr / c and beta = 2 lr / c^2, except that
# limit_step_size() may lower lr, and an outlier (|reward| > MAX_Z_SCORE * RMS) raises c.
VALUE_SCALE_FACTOR = 5  # This is c / RMS, found by tuning.
MAX_Z_SCORE = 10  # The maximum |z-score|. Likewise, RMS is kept at least |reward| / MAX_Z_SCORE.
MAX_RESCALE = 2  # c starts at 1. After a tiny first reward, preserving V(s) needs huge weights.
MIN_RELATIVE_STD = 1e-12  # A feature with a smaller std / |mean| is constant, except for rounding.
EPSILON = 1e-30  # Dividing by anything smaller could overflow float32.


class Normalizer(nn.Module):
    """Running statistics of the states and rewards. They are saved with the weights."""

    def __init__(self, observation_space: gym.Space) -> None:
        super().__init__()
        self.space = observation_space
        self.step_count = 0
        self.mean = np.zeros(gym.spaces.flatdim(observation_space))
        self.variance = np.zeros_like(self.mean)
        self.reward_mean_square = 0.0  # Subtracting the mean would make every CartPole reward 0.

    def convert_state(self, state: Any) -> np.ndarray:
        """Return a state's features as an array. A Discrete state becomes one-hot."""
        if isinstance(state, Tensor) and state.shape[-1:] == self.mean.shape:
            return state.numpy()  # It is already flat, and may be a batch.
        if self.space.shape is not None and np.asarray(state).size != math.prod(self.space.shape):
            raise ValueError(f"state must have shape {self.space.shape}, not {np.shape(state)}")
        return np.array(gym.spaces.flatten(self.space, state), float).reshape(self.mean.shape)

    def normalize_state(self, state: Any) -> Tensor:
        """Return the clipped z-scores. A constant feature is divided by |mean| instead of std."""
        features = self.convert_state(state)
        if self.step_count > 0:  # At the first step there are no statistics yet.
            std = np.sqrt(self.variance)
            magnitude = np.abs(self.mean) + EPSILON
            divisor = np.where(std > MIN_RELATIVE_STD * magnitude, std, magnitude)
            features = ((features - self.mean) / divisor).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        return torch.from_numpy(features.astype(np.float32))

    def get_value_scale(self) -> float:
        """Return c, or 1 while the rewards have all been 0 or too small to divide by."""
        value_scale = VALUE_SCALE_FACTOR * math.sqrt(self.reward_mean_square)
        return value_scale if value_scale > EPSILON else 1.0

    def normalize_delta(self, delta: Tensor, reward: float) -> Tensor:
        """Return delta / c. For an outlier reward, use the minimum c that it implies instead."""
        return delta / max(self.get_value_scale(), VALUE_SCALE_FACTOR / MAX_Z_SCORE * abs(reward))

    def update_stats(self, state: Any, reward: float, critic: nn.Module) -> None:
        """Add a step to the statistics (Welford's algorithm), and rescale critic for the new c."""
        old_scale = self.get_value_scale()
        self.step_count += 1
        rate = 1 / self.step_count
        deviation = self.convert_state(state) - self.mean
        self.mean += rate * deviation
        self.variance += rate * ((1 - rate) * deviation**2 - self.variance)
        mean_square = self.reward_mean_square + rate * (reward**2 - self.reward_mean_square)
        self.reward_mean_square = max(mean_square, (reward / MAX_Z_SCORE) ** 2)
        if self.get_value_scale() != old_scale:  # Preserve V(s), unless MAX_RESCALE applies.
            scale_output(critic, min(old_scale / self.get_value_scale(), MAX_RESCALE))

    def get_extra_state(self) -> tuple:
        """Return the statistics for state_dict(). torch.load() accepts lists, but not arrays."""
        return self.step_count, self.reward_mean_square, self.mean.tolist(), self.variance.tolist()

    def set_extra_state(self, extra_state: tuple) -> None:
        self.step_count, self.reward_mean_square, mean, variance = extra_state
        self.mean = np.array(mean)
        self.variance = np.array(variance)


@torch.no_grad()
def scale_output(network: nn.Module, factor: float) -> None:
    """Multiply the output of a layer, or of a deeper head's last Linear layer, by factor."""
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    for parameter in layers[-1].parameters():
        parameter.mul_(factor)


def limit_step_size(optimizer: Optimizer, critic_loss: Tensor) -> None:
    """Shrink the gradient as if lr were at most max_lr, which is known as Polyak's step size."""
    # w += beta delta grad V moves V by about beta |grad V|^2 delta, so V overshoots its target if
    # beta |grad V|^2 > 1. With beta = 2 lr / c^2 and the loss L = (delta / c)^2, that is the same
    # as lr > 2 L / |grad L|^2. Our gradient also has the actor's term, so the limit is approximate.
    lrs = {p: group["lr"] for group in optimizer.param_groups for p in group["params"]}
    gradient = torch.cat([p.grad.flatten() for p in lrs if p.grad is not None])
    max_lr = 2 * critic_loss.item() / (gradient.dot(gradient).item() + EPSILON)
    for parameter, lr in lrs.items():
        if lr > max_lr and parameter.grad is not None:
            parameter.grad *= max_lr / lr


def convert_reward(reward: Any) -> float:
    return np.asarray(reward, float).item()  # This is like float(), but also accepts an array.


# ---- Part 3. The policy gradient, and how to reduce its variance (sections 13.3 and 13.4) ----
# A trajectory is one episode's states, actions and rewards, and p is its probability. The
# reward-to-go is G[t] = r[t] + gamma r[t+1] + ... to its end. We maximize J = E G[0], where E is
# the expectation over trajectories. With g[t] = grad log pi(a|s) at step t, the policy gradient is
#
#   grad J = sum over trajectories of G[0] grad p
#          = E G[0] grad log p                     since grad p = p grad log p
#          = E sum_t g[t] G[0]                 (1) log p = sum_t log pi + terms without theta
#          = E sum_t g[t] (G[0] - b[t])        (2) for any baseline b[t] fixed before a is sampled
#          = E sum_t g[t] gamma^t G[t]         (3) b[t] = the discounted rewards before step t
#          = E sum_t g[t] gamma^t (G[t] - V)   (4) b[t] from (3), plus gamma^t V(s)
#          = E sum_t g[t] gamma^t (Q - V)          the action value Q(s,a) is E G[t] given s and a
#
# (2) holds because, given the past, E g[t] = sum_a pi grad log pi = grad sum_a pi = grad 1 = 0.
# So a baseline adds no bias, and one that predicts G[0] well tends to reduce the variance.
# V(s) is the expectation of Q(s,a) over actions, and Q - V is the advantage of a. The TD target
# also estimates Q, so delta estimates the advantage: with lower variance than G[t] - V, but with a
# bias while V is wrong. Part 1 also omits the textbook's gamma^t, as most implementations do: that
# is another bias, but late steps then count as much as early ones. The Monte Carlo methods below
# estimate (1) to (4) from whole trajectories. Our reinforce is (1); the textbook's is (3).
METHODS = ("td", "reinforce", "average-baseline", "reward-to-go", "reinforce-baseline")
MONTE_CARLO_LR = 0.003
CRITIC_LR_FACTOR = 10  # With one update per episode, the critic's head needs larger steps.
WEIGHT_DECAY = 1  # For (1) and (3), so that noisy gradients do not make the policy deterministic.
MEAN_WINDOW = 10  # The number of recent episodes in a mean return.


def run_monte_carlo_episode(
    agent: ActorCritic, env: gym.Env, method: str, gamma: float, optimizer: Optimizer, history: list
) -> float:
    """Run one episode, then update once. Append G[0] to history, for baseline (2)."""
    states, actions, rewards = zip(*sample_trajectory(agent, env), strict=True)
    rewards_to_go = list(rewards)  # Without bootstrapping, truncation ends the sum too.
    for t in reversed(range(len(rewards) - 1)):
        rewards_to_go[t] += gamma * rewards_to_go[t + 1]
    G = torch.tensor(rewards_to_go)
    log_probs, V = agent(torch.stack(states))
    timesteps = torch.arange(len(G))
    action_indices = torch.tensor(actions) - agent.first_action

    critic_loss = torch.tensor(0.0)
    if method == "reinforce":  # weights is the factor that multiplies g[t].
        weights = G[0]  # (1)
    elif method == "average-baseline":
        weights = G[0] - compute_recent_mean(history)  # (2)
    elif method == "reward-to-go":
        weights = gamma**timesteps * G  # (3)
    else:  # The critic's target is G[t]. Dividing by c gives its loss the units of the actor's.
        weights = gamma**timesteps * (G - V.detach())  # (4), which is reinforce-baseline.
        critic_loss = ((G - V) ** 2).mean() / agent.scale.get_value_scale()
    actor_loss = -(weights * log_probs[timesteps, action_indices]).sum()
    optimizer.zero_grad()
    (actor_loss + critic_loss).backward()
    optimizer.step()

    history.append(rewards_to_go[0])
    for state, reward in zip(states, rewards, strict=True):
        agent.update_normalizer(state, reward)
    return sum(rewards)


def sample_trajectory(agent: ActorCritic, env: gym.Env) -> Iterator[tuple[Tensor, int, float]]:
    """Run one episode without updates. Yield each step's flattened state, action and reward."""
    observation, _ = env.reset()
    done = False
    while not done:
        state = agent.flatten_state(observation)
        action = agent.act(state)
        observation, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        yield state, action, convert_reward(reward)


def compute_recent_mean(returns: list[float]) -> float:
    return float(np.mean(returns[-MEAN_WINDOW:])) if returns else 0.0


def make_monte_carlo_optimizer(agent: ActorCritic, method: str, lr: float) -> Optimizer:
    """Use Adam: the gradient grows with the episode's length, but Adam's step does not."""
    groups = [
        {"params": parameter, "lr": CRITIC_LR_FACTOR * lr if name.startswith("critic.") else lr}
        for name, parameter in agent.named_parameters()
    ]
    return torch.optim.AdamW(groups, weight_decay=0 if "baseline" in method else WEIGHT_DECAY)


# ---- Part 4. The training loop, evaluation and the command line ----
TIMEOUT_EPISODES = 1000  # With episodes=None, training times out after this many episodes,
TIMEOUT_STEPS = 30_000  # but not before this many steps.
MAX_STEPS = 500_000  # It also ends with the episode that reaches this step, however few have run.
MAX_EPISODE_STEPS = 10_000  # The time limit for an environment that has none.
FIRST_EVAL_STEP = 2000  # An earlier evaluation would be too short to include rare failures.
EVAL_STEP_RATIO = 4  # An evaluation runs this many steps per training step, up to MAX_EVAL_STEPS.
MAX_EVAL_STEPS = 100_000
LAST_EVAL_STEPS = 20_000  # A lower maximum for the last evaluation, which decides nothing.
MIN_EVAL_EPISODES = 10
EVAL_MARGIN = 3  # In standard errors: a mean that is closer to the threshold is inconclusive.
EVAL_BACKOFF = 1.25  # Retry at this multiple of the step count, to limit false positives.
LOG_INTERVAL = 20  # After TIMEOUT_EPISODES, print one episode in this many.
BAR_WIDTH = 15  # The bar spans from 0, or from a negative first return, to the threshold.
torch.optim.SGD([torch.zeros(1)])  # SGD imports triton, which would crash after a window opens.


class InputError(ValueError):
    """An invalid argument or environment. main() prints it without a traceback."""


class Monitor(gym.Wrapper):
    step_count = 0  # The number of calls to step(), over all episodes.

    def step(self, action: Any) -> tuple:
        self.step_count += 1
        return self.env.step(action)


def train(
    env_id: str | gym.Env = "CartPole-v1",
    method: str = "td",
    lr: float | None = None,
    gamma: float = GAMMA,
    episodes: int | None = None,
    seed: int = 0,
    render: bool = False,
) -> tuple[list[float], ActorCritic]:
    """Train for `episodes` episodes, else to the threshold or timeout. Return returns, agent."""
    if lr is None:
        lr = LR if method == "td" else MONTE_CARLO_LR
    check_arguments(method, lr, gamma, episodes, seed)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    if render:
        with make_render_env(env_id, seed) as env:
            env.reset()  # Render a frame now, so that a failure comes before training.

    env = make_env(env_id, seed)
    with nullcontext() if env is env_id else env:  # The caller closes its own environment.
        if not isinstance(env.action_space, gym.spaces.Discrete):
            raise InputError(f"action_space must be Discrete, not {env.action_space}")
        agent = ActorCritic(env.observation_space, env.action_space)
        threshold = get_reward_threshold(env_id, env)
        if not env.has_wrapper_attr("_max_episode_steps"):
            print(f"note: max_episode_steps is not set, so it defaults to {MAX_EPISODE_STEPS}")
            env = gym.wrappers.TimeLimit(env, MAX_EPISODE_STEPS)
        env = Monitor(env)
        if method == "td":
            run_episode = partial(td_episode, agent, env, lr, gamma)
        else:
            optimizer = make_monte_carlo_optimizer(agent, method, lr)
            run_episode = partial(run_monte_carlo_episode, agent, env, method, gamma, optimizer, [])
        returns = run_training_loop(agent, env, run_episode, episodes, threshold)

    if render:  # list() consumes the generator to run one episode. env.step() renders each frame.
        with make_render_env(env_id, seed) as env:
            list(sample_trajectory(agent, gym.wrappers.TimeLimit(env, MAX_EPISODE_STEPS)))
    return returns, agent


def run_training_loop(
    agent: ActorCritic, env: Monitor, run_episode: Callable, episodes: int | None, threshold: float
) -> list[float]:
    """Run and print episodes, until an evaluation reaches threshold or the last one has run."""
    print(f"note: mean is of the last {MEAN_WINDOW} returns; V(s0) is an initial state's value")
    if episodes is None and threshold == math.inf:
        print(f"note: no threshold applies; set episodes, or this may take {MAX_STEPS} steps")
    start_time = time.perf_counter()
    initial_state = agent.flatten_state(env.reset()[0])
    returns: list[float] = []
    next_eval_step = FIRST_EVAL_STEP if episodes is None else math.inf
    while True:
        returns.append(run_episode())
        steps = env.step_count
        is_timeout = len(returns) >= TIMEOUT_EPISODES and steps >= TIMEOUT_STEPS
        is_last = (len(returns) >= episodes) if episodes else (is_timeout or steps >= MAX_STEPS)
        if is_last or len(returns) <= TIMEOUT_EPISODES or len(returns) % LOG_INTERVAL == 0:
            print_progress(returns, steps, agent.value(initial_state), threshold)
        is_candidate = len(returns) >= MEAN_WINDOW and compute_recent_mean(returns) >= threshold
        if is_last or (is_candidate and steps >= next_eval_step):
            min_steps = min(EVAL_STEP_RATIO * steps, LAST_EVAL_STEPS if is_last else MAX_EVAL_STEPS)
            print(f"note: evaluating for at least {min_steps} steps, without updates", flush=True)
            eval_returns = evaluate_policy(agent, env.env, min_steps)  # Bypass env.step_count.
            if check_evaluation(eval_returns, steps, start_time, threshold) or is_last:
                return returns
            next_eval_step = EVAL_BACKOFF * steps


def evaluate_policy(agent: ActorCritic, env: gym.Env, min_steps: int = 0) -> list[float]:
    """Run at least MIN_EVAL_EPISODES and min_steps, without updates. Return the returns."""
    env = Monitor(env)
    returns: list[float] = []
    while env.step_count < min_steps or len(returns) < MIN_EVAL_EPISODES:
        returns.append(sum(reward for _, _, reward in sample_trajectory(agent, env)))
    return returns


def check_evaluation(returns: list[float], steps: int, start_time: float, threshold: float) -> bool:
    """Print the evaluation's mean. Return whether it exceeds threshold by the margin."""
    standard_error = np.std(returns, ddof=1) / math.sqrt(len(returns))
    line = f"evaluation mean {np.mean(returns):.5g} +/- {standard_error:.3g} over {len(returns)} "
    line += f"episodes, after {steps} steps and {time.perf_counter() - start_time:.1f} s"
    print(f"{line} (threshold {threshold:g})" if threshold < math.inf else line, flush=True)
    return bool(np.mean(returns) - EVAL_MARGIN * standard_error >= threshold)


def print_progress(returns: list[float], steps: int, value: float, threshold: float) -> None:
    """Print the latest episode. value is V(s0), the critic's estimate for one initial state."""
    width = np.nan_to_num(np.interp(returns[-1], [min(0, returns[0]), threshold], [0, BAR_WIDTH]))
    line = f"episode {len(returns):<4} steps {steps:<6} return {returns[-1]:<6.4g} "
    line += f"mean {compute_recent_mean(returns):<6.4g} V(s0) {value:<6.4g} {'#' * round(width)}"
    print(line.rstrip(), flush=True)


def check_arguments(method: str, lr: float, gamma: float, episodes: int | None, seed: int) -> None:
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if not 0 < lr < 1 / EPSILON:
        raise InputError(f"lr must be positive and below {1 / EPSILON:g}, not {lr}")
    if not 0 <= gamma <= 1:
        raise InputError(f"gamma must be between 0 and 1, not {gamma}")
    if episodes is not None and episodes < 1:
        raise InputError(f"episodes must be at least 1, not {episodes}")
    if seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}")


def make_env(env_id: str | gym.Env, seed: int, **kwargs: Any) -> gym.Env:
    """Make env from an ID. Seed it and the global generators, each with a different seed."""
    seeds = np.random.SeedSequence(seed).generate_state(5).tolist()
    torch.manual_seed(seeds[0])
    np.random.seed(seeds[1])
    random.seed(seeds[2])
    if isinstance(env_id, str) and (env_id.count(":") > 1 or env_id.startswith((".", ":"))):
        raise InputError(f"env_id must be an ID or module:ID, not {env_id!r}")
    env = env_id if isinstance(env_id, gym.Env) else gym.make(env_id, **kwargs)
    env.observation_space.seed(seeds[3])
    env.action_space.seed(seeds[4])
    env.reset(seed=int(seed))
    return env


def make_render_env(env_id: str | gym.Env, seed: int) -> gym.Env:
    if isinstance(env_id, gym.Env):
        raise InputError(f"render needs an ID, not {env_id}")
    with make_env(env_id, seed) as env:
        render_modes = env.metadata.get("render_modes", [])
    if "human" in render_modes:
        return make_env(env_id, seed, render_mode="human")
    if "rgb_array" in render_modes:
        return gym.wrappers.HumanRendering(make_env(env_id, seed, render_mode="rgb_array"))
    raise InputError(f"render needs human or rgb_array in render_modes, not {render_modes}")


def get_reward_threshold(env_id: str | gym.Env, env: gym.Env) -> float:
    """Return the registered reward threshold, or infinity if none applies."""
    spec = env.unwrapped.spec
    if spec is None or spec.reward_threshold is None:
        return math.inf
    # The caller's arguments or wrappers may change the task. repr() can compare array arguments.
    if env is env_id and repr(env.spec) != repr(gym.registry.get(spec.id)):
        return math.inf
    return spec.reward_threshold


def main() -> None:
    """Train an actor-critic agent on CartPole until it reaches the reward threshold or timeout."""
    parser = argparse.ArgumentParser(description=main.__doc__, argument_default=argparse.SUPPRESS)
    lr_help = f"default: {LR} for td, else {MONTE_CARLO_LR}"
    parser.add_argument("--lr", "--learning-rate", type=float, help=lr_help)
    parser.add_argument("--gamma", "--discount-factor", type=float, help=f"default: {GAMMA}")
    parser.add_argument("--episodes", "--num-episodes", type=int, help="run exactly this many")
    parser.add_argument("--seed", type=int, help="random seed (default: 0)")
    parser.add_argument("--method", choices=METHODS, help="policy gradient estimator (default: td)")
    parser.add_argument("--env", dest="env_id", help="ID or module:ID (default: CartPole-v1)")
    parser.add_argument("--render", action="store_true", help="render one episode after training")
    sys.path.append(os.getcwd())  # This lets --env module:ID import from the working directory.
    try:
        train(**vars(parser.parse_args()))  # An omitted flag takes its default from train().
    except (InputError, FloatingPointError, ImportError, gym.error.Error) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)  # Shells use this status for Ctrl-C.
    except BrokenPipeError as error:  # Either env lost a pipe, or stdout did, as with `| head`.
        with suppress(BrokenPipeError):
            print(f"error: {error}", flush=True)
        os._exit(1)  # sys.exit() would flush stdout, which may fail again.


if __name__ == "__main__":
    main()
