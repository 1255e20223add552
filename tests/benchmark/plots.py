"""Create the README's two images."""

import itertools

import gymnasium as gym
import numpy as np
lazy from matplotlib.figure import Figure
lazy from PIL import Image, ImageDraw

from actor_critic import compute_recent_mean, train
from tests.helpers import SCRIPT_PATH, make_agent

OUTPUT_DIRECTORY = SCRIPT_PATH.with_name(".github")
PANEL_SIZE = (360, 170)


def plot_learning_curves(runs_by_method):
    """Draw one panel per method and one line per seed. A dot marks where training stopped."""
    figure = Figure(figsize=(10, 2.9), layout="constrained")
    panels = figure.subplots(ncols=len(runs_by_method), sharex=True, sharey=True)
    for index, (method, runs) in enumerate(runs_by_method.items()):
        axes = panels[index]
        for run in runs:
            means = [compute_recent_mean(run.returns[: i + 1]) for i in range(len(run.returns))]
            axes.plot(
                np.divide(run.steps, 1000), means, f"C{index}.-", lw=0.8, alpha=0.7, markevery=[-1]
            )
        axes.axhline(475, color="grey", linestyle=":")
        axes.set(title=method, xlim=(0, 60), ylim=(0, 515))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("mean of the last 10 returns")
    figure.supxlabel(
        "Thousands of CartPole steps. One line per seed, with a dot where its training stopped.",
        fontsize="medium",
    )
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
