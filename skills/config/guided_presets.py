"""Defaults that depend on the command and the environment."""

from typing import TypeVar

from wurl.skills.config.guided import Guided
from wurl.skills.config.methods import Preset
from wurl.skills.config.presets import default_name

G = TypeVar("G", bound=Guided)

STEPS = {"es": 1_000_000, "imitation": 600_000, "trpo": 300_000}
SWIMMER: Preset = {"hidden": "none", "first_noise": 1.2, "last_noise": 0.15, "draft": 0.9}
POINT_WALL: Preset = {"hidden": "none", "simulations": 50, "first_noise": 1.5, "draft": 0.85}
ANT_WALL: Preset = {"ignore": "29-112", "draft": 0.9}
# Unchecked, a body learns a lunge that flips it half the time, and then the ranking is mostly luck.
GENTLY: Preset = {"caution": 3, "weight_decay": 0.01, "first_noise": 0.3, "last_noise": 0.15, "learning_rate": 0.7}
GENTLY |= {"first_episode_steps": 100, "exploration": 0.85, "draft": 0.93}
PRESETS: dict[tuple[str, str], Preset] = {
    ("es", "wurl/AntWall-v0"): ANT_WALL | GENTLY | {"hidden": "none", "simulations": 64, "steps": 6_000_000},
    ("es", "wurl/PointWall-v0"): POINT_WALL | {"simulations": 100, "exploration": 0.25, "last_noise": 0.25},
    ("imitation", "wurl/PointWall-v0"): POINT_WALL,
    ("es", "Swimmer-v5"): SWIMMER | {"simulations": 8, "steps": 200_000},
    ("imitation", "Swimmer-v5"): SWIMMER | {"simulations": 16},
    ("trpo", "Hopper-v5"): {"damping": 3, "gae_lambda": 0.97, "epochs": 4},
    ("trpo", "Pendulum-v1"): {"discount": 0.9},
    ("trpo", "wurl/PointWall-v0"): {"simulations": 40, "rollout_steps": 50, "segment_steps": 50, "discount": 0.95},
    ("trpo", "wurl/AntWall-v0"): ANT_WALL | {"simulations": 64, "steps": 3_000_000},
}


def with_preset(options: G) -> G:
    """The full config of a run: what the user gave, then the preset, then the general defaults."""
    preset = {
        "name": f"{default_name(options.env, options.env_kwargs)}-{options.method}",
        "steps": STEPS[options.method],
    }
    preset |= {} if options.env_kwargs else PRESETS.get((options.method, options.env), {})
    return options.parse(preset | ({"steps": None} if options.minutes else {}) | options.given())
