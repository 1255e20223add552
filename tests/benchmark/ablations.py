"""Text patches of the script. `python -m tests.benchmark.ablations` checks that each applies."""

from types import ModuleType

from tests.helpers import SCRIPT_PATH

LAYER_NORM = "nn.LayerNorm(HIDDEN_SIZE, elementwise_affine=False),"
LINEAR = "nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),"
ENTROPY_LINES = ["entropy = -(log_probs.exp() * log_probs).sum()", "actor_loss -= 0.1 * entropy"]
NO_LIMIT = "limit_step_size(optimizer, critic_loss)", ""
TWO_RELU_LAYERS = [(LAYER_NORM, f"nn.ReLU(), {LINEAR}"), ("nn.Tanh()", "nn.ReLU()")]
WIDE_LAYER = "HIDDEN_SIZE = 64", "HIDDEN_SIZE = 512"
N_STEP_EPISODE = """
def td_episode(agent, env, lr, gamma):
    optimizer = torch.optim.SGD(agent.parameters(), lr=lr)
    next_state, _ = env.reset()
    pending = []
    episode_return = 0.0
    done = False
    while not done:
        state = next_state
        action = agent.act(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        episode_return += reward
        pending.append((state, action, reward))
        while len(pending) == 20 or (done and pending):
            td_target = 0.0 if terminated else agent.value(next_state)
            for _, _, reward in reversed(pending):
                td_target = reward + gamma * td_target
            state, action, reward = pending.pop(0)
            log_probs, value = agent(state)
            scaled_delta = agent.scale.normalize_delta(td_target - value, reward)
            optimizer.zero_grad()
            (scaled_delta**2 - scaled_delta.detach() * log_probs[action]).backward()
            limit_step_size(optimizer, scaled_delta**2)
            optimizer.step()
            agent.update_normalizer(state, reward)
    return episode_return
"""

ABLATIONS = {  # Each is a list of (old text, new text) pairs.
    "no state normalization": [("if self.step_count > 0:", "if False:")],
    "no value scale": [("return value_scale if value_scale > EPSILON else 1.0", "return 1.0")],
    "no normalizer update": [("agent.update_normalizer(state, reward)\n        epi", "epi")],
    "no LayerNorm": [(LAYER_NORM, "")],
    "default initialization": [
        ("scale_output(input_layer, INPUT_GAIN)", ""),
        ("scale_output(self.actor, 0)", ""),
        ("scale_output(self.critic, 0)", ""),
    ],
    "no step size limit": [NO_LIMIT],
}
EDITS = {
    "two ReLU layers": TWO_RELU_LAYERS,
    "two ReLU layers, no step size limit": [*TWO_RELU_LAYERS, NO_LIMIT],
    "512 units": [WIDE_LAYER],
    "512 units, no step size limit": [WIDE_LAYER, NO_LIMIT],
    "unscaled critic loss": [("critic_loss = scaled_delta", "critic_loss = delta")],
    "second block": [("nn.Tanh(),", f"nn.Tanh(), {LINEAR} {LAYER_NORM} nn.Tanh(),")],
    "20-step target": [("def sample_action(", f"{N_STEP_EPISODE}\ndef sample_action(")],
}
EXERCISES = {
    "no detach": [("-scaled_delta.detach() *", "-scaled_delta *")],
    "truncation as termination": [
        ("0.0 if terminated else", "0.0 if terminated or truncated else")
    ],
    "entropy bonus": [
        ("critic_loss = scaled", "\n        ".join([*ENTROPY_LINES, "critic_loss = scaled"]))
    ],
}
PATCHES = {None: []} | ABLATIONS | EDITS | EXERCISES


def load_script(patch_name=None):
    """Return a new copy of the script as a module, with the named patch applied."""
    source = SCRIPT_PATH.read_text()
    for old_text, new_text in PATCHES[patch_name]:
        if source.count(old_text) != 1:
            raise LookupError(f"{old_text!r} must occur once in the script")
        source = source.replace(old_text, new_text)
    script = ModuleType("patched_actor_critic")
    exec(source, vars(script))
    return script


if __name__ == "__main__":
    for name in PATCHES:
        load_script(name)
