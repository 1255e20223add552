"""Create the README's two images."""

import itertools

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from actor_critic import train
from tests.helpers import SCRIPT_PATH, make_agent

OUTPUT_DIRECTORY = SCRIPT_PATH.with_name(".github")
PANEL_SIZE = (360, 170)


def compute_moving_mean(returns):
    return [np.mean(returns[max(0, end - 10) : end]) for end in range(1, len(returns) + 1)]


def plot_learning_curves(runs_by_method):
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    grid = np.linspace(0, 60_000, 301)
    for method, runs in runs_by_method.items():
        curves = [np.interp(grid, run.steps, compute_moving_mean(run.returns)) for run in runs]
        low, median, high = np.percentile(curves, [25, 50, 75], axis=0)
        axes.plot(grid, median, label=method, linewidth=2)
        axes.fill_between(grid, low, high, alpha=0.18, linewidth=0)
    axes.axhline(475, color="grey", linestyle=":", label="threshold (475)")
    axes.set(xlabel="environment steps", ylabel="mean return of last 10 episodes")
    axes.set(xlim=(0, grid[-1]), ylim=(0, 515))
    axes.set_title("CartPole-v1: median and interquartile range over seeds")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(OUTPUT_DIRECTORY / "learning-curves.png", dpi=130)


def generate_frames(agent, title):
    """Yield a frame for each step, episode after episode. A fall is held for half a second."""
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    for episode in itertools.count():
        state, _ = env.reset(seed=episode)
        for step in itertools.count(1):
            state, _, terminated, truncated, _ = env.step(agent.act(state))
            frame = Image.fromarray(env.render()[60:343]).resize(PANEL_SIZE)
            draw = ImageDraw.Draw(frame)
            draw.text((12, 8), title, "black", font_size=17)
            caption = f"step {step}: fell" if terminated else f"step {step}"
            draw.text((12, 32), caption, "firebrick" if terminated else "grey", font_size=14)
            yield from [frame] * (25 if terminated else 1)
            if terminated or truncated:
                break


def render_animation():
    """A new agent beside the one from the default run, for 500 steps, in real time."""
    returns, trained = train()
    untrained = make_agent(gym.make("CartPole-v1"))
    frame_streams = (
        generate_frames(untrained, "Untrained"),
        generate_frames(trained, f"After {len(returns)} episodes"),
    )
    frames = []
    for left, right in itertools.islice(zip(*frame_streams, strict=True), 1, 500, 2):
        frame = Image.new("RGB", (2 * PANEL_SIZE[0] + 2, PANEL_SIZE[1]), "lightgrey")
        frame.paste(left)
        frame.paste(right, (PANEL_SIZE[0] + 2, 0))
        frames.append(frame)
    palette = frames[len(frames) // 2].quantize(64)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        OUTPUT_DIRECTORY / "agents.gif", save_all=True, append_images=rest, duration=40, loop=0
    )
