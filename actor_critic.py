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
    theta += alpha delta grad log pi(a|s)     actor: raise pi(a|s) if delta is positive
    w     += beta delta grad V(s)             critic: move V(s) toward the target

alpha and beta are step sizes, and grad is the gradient with respect to the updated parameters.
In your own loop, copy td_episode from scaled_delta to update_normalizer, or learning can collapse.
"""

import argparse
import math
import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

# ---- Part 1. TD(0) actor-critic ----
LR = 0.007  # The initial learning rate (lr), for stochastic gradient descent (SGD).
LR_DECAY_STEPS = 60_000  # The learning rate decays as LR / (1 + steps / LR_DECAY_STEPS).
GAMMA = 0.99
HIDDEN_SIZE = 64


class Normalizer(nn.Module):
    """Standardizes states, and tracks c, the scale of V(s), so that one lr suits any units."""

    def __init__(self, state_size: int) -> None:
        super().__init__()
        self.step_count = 0
        self.state_mean = np.zeros(state_size)
        self.state_variance = np.zeros(state_size)
        self.reward_mean_square = 0.0  # Not centered: that would make all of CartPole's rewards 0.

    def update_stats(self, state: Tensor, reward: float) -> None:
        """Add one step to the running means, by Welford's online algorithm."""
        self.step_count += 1
        rate = 1 / self.step_count
        deviation = state.numpy() - self.state_mean
        self.state_mean += rate * deviation
        self.state_variance += rate * ((1 - rate) * deviation**2 - self.state_variance)
        mean_square = self.reward_mean_square + rate * (reward**2 - self.reward_mean_square)
        self.reward_mean_square = max(mean_square, (reward / 10) ** 2)  # Keeps c >= |reward| / 2.

    def normalize_state(self, state: Tensor) -> Tensor:
        """Return each feature's distance from its mean in standard deviations, clipped at 10."""
        if state.shape[-1:] != self.state_mean.shape:
            raise ValueError(f"state must have {len(self.state_mean)} features, not {state.shape}")
        if self.step_count == 0:  # There are no statistics yet.
            return state.float()
        std, magnitude = np.sqrt(self.state_variance), np.abs(self.state_mean) + 1e-30  # Never 0.
        std = np.where(std > 1e-12 * magnitude, std, magnitude)  # A constant has no usable std.
        z_score = (state.numpy() - self.state_mean) / std
        return torch.from_numpy(z_score.clip(-10, 10).astype(np.float32))

    def get_value_scale(self) -> float:
        """Return c, a tuned multiple of the rewards' root mean square. V(s) = c * critic output."""
        return 5 * math.sqrt(self.reward_mean_square) or 1.0  # 1 until a reward is nonzero.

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
        raise FloatingPointError("policy is NaN: lr is too high, or env returned NaN") from error


@torch.no_grad()
def scale_layer(layer: nn.Linear, factor: float) -> None:
    layer.weight.mul_(factor)
    layer.bias.mul_(factor)


class ActorCritic(nn.Module):
    """Shared hidden layers (the trunk), and one output layer (head) each for actor and critic."""

    def __init__(self, observation_space: gym.Space, action_space: gym.spaces.Discrete) -> None:
        super().__init__()
        self.observation_space = observation_space
        self.first_action = int(action_space.start)  # The action with index 0; usually 0.
        state_size = gym.spaces.flatdim(observation_space)
        self.scale = Normalizer(state_size)
        input_layer = nn.Linear(state_size, HIDDEN_SIZE)
        self.trunk = nn.Sequential(  # For more depth, append Linear, LayerNorm and Tanh again.
            input_layer,
            nn.LayerNorm(HIDDEN_SIZE, elementwise_affine=False),  # Avoids vanishing gradients.
            nn.Tanh(),
        )
        self.actor = nn.Linear(HIDDEN_SIZE, int(action_space.n))
        self.critic = nn.Linear(HIDDEN_SIZE, 1)
        # Before a LayerNorm, small weights learn faster. Zero heads give a uniform pi and V = 0.
        for layer, gain in (input_layer, 0.4), (self.actor, 0), (self.critic, 0):
            scale_layer(layer, gain)

    def flatten_state(self, state: Any) -> Tensor:
        """Copy one state from the environment into a vector. A Discrete state becomes one-hot."""
        shape = self.observation_space.shape  # None for a Dict or a Tuple.
        if shape is not None and math.prod(np.shape(state)) != math.prod(shape):
            raise ValueError(f"state must have shape {shape}, not {np.shape(state)}")
        return torch.from_numpy(np.array(gym.spaces.flatten(self.observation_space, state), float))

    def forward(self, state: Any) -> tuple[Tensor, Tensor]:
        """Return log pi(a|s) for every a, and V(s). A tensor is one flattened state or a batch."""
        state = state if isinstance(state, Tensor) else self.flatten_state(state)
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

    def update_normalizer(self, state: Any, reward: float) -> None:
        """Call after optimizer.step(). If c changes, rescale the critic's head to preserve V(s)."""
        state = state if isinstance(state, Tensor) else self.flatten_state(state)
        old_scale = self.scale.get_value_scale()
        self.scale.update_stats(state, float(reward))
        if (new_scale := self.scale.get_value_scale()) != old_scale:  # This is PopArt.
            scale_layer(self.critic, min(old_scale / new_scale, 2))  # Cap: initial c is arbitrary.


def td_episode(
    agent: ActorCritic,
    env: gym.Env,
    lr: float = LR,
    gamma: float = GAMMA,
    optimizer: torch.optim.Optimizer | None = None,
) -> float:
    """Run one episode with an update at every step. Return the sum of its rewards."""
    if optimizer is None:  # Decay lr, or late updates would keep disturbing a good policy.
        decay = 1 + agent.scale.step_count / LR_DECAY_STEPS
        optimizer = torch.optim.SGD(agent.parameters(), lr=lr / decay)
    state = agent.flatten_state(env.reset()[0])
    episode_return = 0.0
    while True:
        log_probs, value = agent(state)
        action_index = sample_action(log_probs)
        observation, reward, terminated, truncated, _ = env.step(agent.first_action + action_index)
        next_state = agent.flatten_state(observation)
        reward = np.asarray(reward, float).item()  # Like float(), but also accepts an array.

        # No reward follows termination. Rewards would follow truncation, so we still bootstrap.
        # The target depends on w but gets no gradient, which makes this a semi-gradient update.
        next_value = 0.0 if terminated else agent.value(next_state)
        td_target = reward + gamma * next_value
        delta = td_target - value

        # SGD needs delta / c, which has no units. The max bounds the effect of a large reward.
        scaled_delta = delta / max(agent.scale.get_value_scale(), abs(reward) / 2)

        # SGD applies the two rules, with alpha = lr / c and beta = 2 lr / c^2. The trunk gets both.
        # detach() keeps the actor's loss from backpropagating through delta.
        actor_loss = -scaled_delta.detach() * log_probs[action_index]
        critic_loss = scaled_delta**2
        optimizer.zero_grad()
        (actor_loss + critic_loss).backward()
        optimizer.step()

        agent.update_normalizer(state, reward)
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
# On CartPole, (2), (3) and (4) all have lower variance than (1), but (3) has more than (2).
# V(s) is the expectation of Q(s,a) over actions, and Q - V is the advantage of a. The TD target
# also estimates Q, so delta estimates the advantage: with lower variance than G[t] - V, but with a
# bias while V is wrong. Part 1 also omits the textbook's gamma^t, as most implementations do: that
# is another bias, but late steps then count as much as early ones.
#
# A Monte Carlo method estimates one of (1) to (4) from a complete trajectory, without
# bootstrapping. Sutton and Barto's REINFORCE is (3), and their REINFORCE with baseline is (4).
MONTE_CARLO_METHODS = ("reinforce", "average-baseline", "reward-to-go", "reinforce-baseline")
MONTE_CARLO_LR = 0.003
MEAN_WINDOW = 10  # The number of recent episodes in a mean return.


def sample_trajectory(agent: ActorCritic, env: gym.Env) -> Iterator[tuple[Tensor, int, float]]:
    """Run one episode without updates. Yield each step's flattened state, action and reward."""
    observation, _ = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        state = agent.flatten_state(observation)
        action = agent.act(state)
        observation, reward, terminated, truncated, _ = env.step(action)
        yield state, action, np.asarray(reward, float).item()


def make_monte_carlo_optimizer(agent: ActorCritic, method: str, lr: float) -> torch.optim.Optimizer:
    """Use Adam: the gradient grows with the episode's length, but Adam's step does not."""
    groups = [  # With one update per episode, the critic's head needs larger steps.
        {"params": parameter, "lr": 10 * lr if name.startswith("critic.") else lr}
        for name, parameter in agent.named_parameters()
    ]
    # Without a baseline, variance can make a poor policy deterministic. Weight decay counters that.
    return torch.optim.AdamW(groups, weight_decay=0 if "baseline" in method else 1)


def run_monte_carlo_episode(
    agent: ActorCritic,
    env: gym.Env,
    method: str,
    gamma: float,
    optimizer: torch.optim.Optimizer,
    discounted_returns: list[float],
) -> float:
    """Run one episode, then update once. Append G[0] to discounted_returns, for baseline (2)."""
    states, actions, rewards = zip(*sample_trajectory(agent, env), strict=True)
    rewards_to_go = list(rewards)  # Without bootstrapping, truncation ends the sum too.
    for t in reversed(range(len(rewards) - 1)):
        rewards_to_go[t] += gamma * rewards_to_go[t + 1]
    baseline = np.mean(discounted_returns[-MEAN_WINDOW:]) if discounted_returns else 0.0
    discounted_returns.append(rewards_to_go[0])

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
    loss = -(weights * action_log_probs).sum()
    if method == "reinforce-baseline":  # The critic's target is G[t]. / c gives the reward's units.
        loss += ((G - V) ** 2).mean() / agent.scale.get_value_scale()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    for state, reward in zip(states, rewards, strict=True):
        agent.update_normalizer(state, reward)
    return sum(rewards)


# ---- Part 3. Evaluation, the training loop and the command line ----
METHODS = ("td", *MONTE_CARLO_METHODS)
DEFAULT_EPISODES, MIN_STEPS, MAX_STEPS = 1000, 30_000, 500_000  # The step bounds take precedence.
MAX_EPISODE_STEPS = 10_000  # The time limit for an environment that has none.
MIN_EVAL_EPISODES = 40  # Fewer would often miss a failure that occurs in 1 episode of 10.
FIRST_EVAL_STEP = 2000  # Short episodes accumulate until this step, which enlarges the evaluation.
EVAL_MARGIN = 3  # In standard errors: a mean that is closer to the threshold is inconclusive.
LOG_ALL_UNTIL, LOG_INTERVAL = 200, 100  # Print the first 200 episodes, then every 100th.

# The first optimizer imports triton, which crashes on Linux if an environment has opened a window.
torch.optim.SGD([torch.zeros(1)])


class InputError(ValueError):
    """An invalid argument or environment. main() prints it without a traceback."""


def check_input(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def make_env(env_id: str | gym.Env, seed: int, **kwargs: Any) -> gym.Env:
    """Make env from an ID. Give each generator its own seed, so that their outputs differ."""
    seeds = np.random.SeedSequence(seed).generate_state(5).tolist()
    torch.manual_seed(seeds[0])
    np.random.seed(seeds[1])
    random.seed(seeds[2])
    is_valid = not isinstance(env_id, str) or re.fullmatch(r"(\w[\w.]*:)?[^:]+", env_id)
    check_input(is_valid, f"env_id must be an ID or module:ID, not {env_id!r}")
    env = env_id if isinstance(env_id, gym.Env) else gym.make(env_id, **kwargs)
    env.observation_space.seed(seeds[3])
    env.action_space.seed(seeds[4])
    env.reset(seed=int(seed))
    return env


def get_reward_threshold(env: gym.Env, is_id: bool) -> float:
    """Return the registered threshold, or infinity if env has other arguments or wrappers."""
    is_registered = is_id or repr(env.spec) in map(repr, gym.registry.values())  # Arrays break ==.
    threshold = getattr(env.unwrapped.spec, "reward_threshold", None)
    return threshold if is_registered and threshold is not None else math.inf


def evaluate_policy(agent: ActorCritic, env: gym.Env, episode_count: int) -> tuple[float, float]:
    """Return the mean return of episode_count episodes without updates, and its standard error."""
    returns = [sum(r for _, _, r in sample_trajectory(agent, env)) for _ in range(episode_count)]
    return float(np.mean(returns)), float(np.std(returns, ddof=1)) / math.sqrt(episode_count)


def print_progress(returns: list[float], steps: int, value: float, threshold: float) -> None:
    """Print the latest episode. value is V(s0), the critic's estimate for one initial state."""
    line = f"episode {len(returns):<4} steps {steps:<6} return {returns[-1]:<6.4g} "
    line += f"mean {np.mean(returns[-MEAN_WINDOW:]):<6.4g} "
    if value != 0:  # It stays 0 in the methods that do not train the critic.
        line += f"V(s0) {value:<6.4g} "
    if threshold < math.inf:  # A bar from 0, or from the first return if negative, to threshold.
        line += "#" * round(np.interp(returns[-1], [min(0, returns[0]), threshold], [0, 15]))
    print(line.rstrip(), flush=True)


def run_training_loop(
    agent: ActorCritic, env: gym.Env, run_episode: Callable, episodes: int | None, threshold: float
) -> list[float]:
    """Run and print episodes, until an evaluation clears threshold or the last one has run."""
    start_time = time.perf_counter()
    initial_state = agent.flatten_state(env.reset()[0])
    returns: list[float] = []
    eval_episodes, next_eval_episode = MIN_EVAL_EPISODES, MEAN_WINDOW
    while True:
        returns.append(run_episode())
        episode, steps = len(returns), agent.scale.step_count
        if episodes is None:
            is_last = steps >= MAX_STEPS or (episode >= DEFAULT_EPISODES and steps >= MIN_STEPS)
            is_due = episode >= next_eval_episode and steps >= FIRST_EVAL_STEP
            should_eval = is_last or (is_due and np.mean(returns[-MEAN_WINDOW:]) >= threshold)
        else:
            is_last = should_eval = episode >= episodes
        if should_eval or episode <= LOG_ALL_UNTIL or episode % LOG_INTERVAL == 0:
            print_progress(returns, steps, agent.value(initial_state), threshold)

        if should_eval:  # Training returns come from a changing policy, so they are not enough.
            eval_episodes = max(eval_episodes, episode // 4)  # A long run affords more precision.
            mean, standard_error = evaluate_policy(agent, env, eval_episodes)
            seconds = time.perf_counter() - start_time
            line = f"evaluation mean {mean:.5g} +/- {standard_error:.3g} over {eval_episodes} "
            line += f"episodes, after {steps} steps and {seconds:.1f} s"
            print(f"{line} (threshold {threshold:g})" if threshold < math.inf else line, flush=True)
            if is_last or mean - EVAL_MARGIN * standard_error >= threshold:
                return returns
            next_eval_episode = episode + eval_episodes // 4  # Bounds the time spent evaluating.
            eval_episodes *= 2  # Retries at a fixed sample size would give a false positive.


def train(
    env_id: str | gym.Env = "CartPole-v1",
    method: str = "td",
    lr: float | None = None,
    gamma: float = GAMMA,
    episodes: int | None = None,
    seed: int = 0,
    render: bool = False,
) -> tuple[list[float], ActorCritic]:
    """Train for `episodes` episodes, or to the reward threshold. Return the returns and agent."""
    if lr is None:
        lr = LR if method == "td" else MONTE_CARLO_LR
    check_input(method in METHODS, f"method must be one of {', '.join(METHODS)}, not {method!r}")
    check_input(0 < lr < 1e30, f"lr must be positive and below 1e30, not {lr}")
    check_input(0 <= gamma <= 1, f"gamma must be between 0 and 1, not {gamma}")
    check_input(episodes is None or episodes >= 1, f"episodes must be at least 1, not {episodes}")
    check_input(seed >= 0, f"seed must be at least 0, not {seed}")
    torch.set_num_threads(1)  # The network is too small to gain from more.
    env, is_id = make_env(env_id, seed), isinstance(env_id, str)
    with env if is_id else nullcontext():  # Close env only if we made it.
        if not isinstance(space := env.action_space, gym.spaces.Discrete):
            raise InputError(f"action_space must be Discrete, not {type(space).__name__}")
        can_render = is_id and env.metadata.get("render_modes")
        check_input(can_render or not render, f"render needs an ID with render_modes, not {env_id}")
        agent = ActorCritic(env.observation_space, space)
        threshold = get_reward_threshold(env, is_id)
        if not env.has_wrapper_attr("_max_episode_steps"):
            print(f"note: max_episode_steps is not set, so it defaults to {MAX_EPISODE_STEPS}")
            env = gym.wrappers.TimeLimit(env, MAX_EPISODE_STEPS)
        run_episode = partial(td_episode, agent, env, lr, gamma)
        if method != "td":
            optimizer = make_monte_carlo_optimizer(agent, method, lr)
            run_episode = partial(run_monte_carlo_episode, agent, env, method, gamma, optimizer, [])
        returns = run_training_loop(agent, env, run_episode, episodes, threshold)
    if render:  # In the "human" mode, step() draws each frame.
        with make_env(env_id, seed, render_mode="human") as env:
            list(sample_trajectory(agent, gym.wrappers.TimeLimit(env, MAX_EPISODE_STEPS)))
    return returns, agent


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Train an actor-critic agent.", argument_default=argparse.SUPPRESS
    )
    add = parser.add_argument  # An omitted flag takes its default from train().
    add("--lr", "--learning-rate", type=float, help=f"default: {LR} for td, else {MONTE_CARLO_LR}")
    add("--gamma", "--discount-factor", type=float, help=f"from 0 to 1 (default: {GAMMA})")
    add("--episodes", "--num-episodes", type=int, help="exact count (default: to the threshold)")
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
