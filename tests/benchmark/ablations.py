"""Text patches of the script. `python -m tests.benchmark.ablations` checks that each applies."""

from types import ModuleType

from tests.helpers import SCRIPT_PATH

LAYER_NORM = "nn.LayerNorm(HIDDEN_SIZE, elementwise_affine=False),"
LINEAR = "nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),"
ENTROPY_BONUS = "entropy = -(log_probs.exp() * log_probs).sum(); actor_loss -= 0.05 * entropy"
RAW_STATES = "self.scale.normalize_state(state)", "state.float()"
RAW_VALUES = "5 * math.sqrt(self.reward_mean_square) or 1.0", "1.0"

ABLATIONS = {  # Each is a list of (old text, new text) pairs.
    "no state normalization": [RAW_STATES],
    "no value scale": [RAW_VALUES],
    "no normalization": [RAW_STATES, RAW_VALUES],
    "no LayerNorm": [(LAYER_NORM, "")],
    "default initialization": [("scale_layer(layer, gain)", "pass")],
    "no decay": [("lr=lr / decay", "lr=lr")],
    "second block": [("nn.Tanh(),", f"nn.Tanh(), {LINEAR} {LAYER_NORM} nn.Tanh(),")],
    "two ReLU layers": [(LAYER_NORM, f"nn.ReLU(), {LINEAR}"), ("nn.Tanh()", "nn.ReLU()")],
    "two ReLU layers with LayerNorm": [
        (LAYER_NORM, f"nn.ReLU(), {LINEAR} {LAYER_NORM}"),
        ("nn.Tanh()", "nn.ReLU()"),
    ],
}
EXERCISES = {
    "no detach": [("-scaled_delta.detach() *", "-scaled_delta *")],
    "truncation as termination": [
        ("0.0 if terminated else", "0.0 if terminated or truncated else")
    ],
    "entropy bonus": [("critic_loss = ", f"{ENTROPY_BONUS}; critic_loss = ")],
}
PATCHES = {None: []} | ABLATIONS | EXERCISES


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
