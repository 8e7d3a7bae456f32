"""Options of wurl 0.1.0, whose random search and gaits a steerable network has replaced."""

from typing import Any

# They suited a learner that no longer runs.
TUNING = {"simulations", "rollout_steps", "epochs", "minibatches", "learning_rate", "discount", "gae_lambda", "batch"}
TUNING |= {"first_noise", "last_noise", "noise_memory", "reward", "neighbours", "sharpness", "replay", "sharing"}


def migrated(options: dict[str, Any], extends: bool = False) -> dict[str, Any]:
    """If the options `extend` a library, new skills must be networks of the same kind as the old."""
    gait = options.get("sharing") == "gait"
    if "audition" not in options and not gait:
        return options
    kept = {name: value for name, value in options.items() if name != "audition"}
    if gait:
        return {"steering": "velocities"} | kept | {"sharing": "none", "learner": "ppo"}
    if extends or options["audition"] in (0, "0"):
        return {"steering": "none"} | kept
    return {name: value for name, value in kept.items() if name not in TUNING}
