"""One row for each way of rewarding skills."""

from typing import NamedTuple

from wurl.skills.config.presets import ALL, Preset


class Method(NamedTuple):
    reward: str  # its `Reward`, as module:Class
    defaults: Preset = {}  # which win over the environment's
    posing: Preset = {}  # more of them, for a body's features other than where it goes
    grows: bool = False  # whether it can add skills to finished ones; the others learn a model of a fixed set
    skills: int | None = None  # the only number that it can learn
    learns_features: bool = False


TOGETHER: Preset = {"per_stage": ALL, "sharing": "none"}
ONE_ACTOR: Preset = TOGETHER | {"sharing": "code"}
LEARNED: Preset = ONE_ACTOR | {"reward": "drift", "dimensions": 2, "neighbours": ALL, "sharpness": 1}
# One reward for a whole episode can only tell apart noise that lasts.
SPARSE: Preset = TOGETHER | {"discount": 0.999, "gae_lambda": 1, "noise_memory": 0.8, "learning_rate": 5e-3}
# A classifier that lags keeps the skills moving apart.
DIAYN_POSING: Preset = {"model_steps": 1, "discount": 0.98, "first_noise": 1}
DADS_POSING: Preset = {"model_steps": 12, "model_hidden": (128, 128)}

METHODS = {
    "apwd": Method("wurl.skills.rewards.apwd:APWD", grows=True),
    "pwd": Method("wurl.skills.rewards.pwd:PWD", SPARSE, grows=True),
    "tf1": Method("wurl.skills.rewards.potentials:TF1", TOGETHER, skills=2),
    "tf2": Method("wurl.skills.rewards.potentials:TF2", TOGETHER, skills=2),
    "diayn": Method("wurl.skills.rewards.diayn:DIAYN", ONE_ACTOR, DIAYN_POSING),
    "diayn-i": Method("wurl.skills.rewards.diayn:DIAYN", TOGETHER, DIAYN_POSING),
    "dads": Method("wurl.skills.rewards.dads:DADS", ONE_ACTOR, DADS_POSING),
    "dads-i": Method("wurl.skills.rewards.dads:DADS", TOGETHER, DADS_POSING),
    "metra": Method("wurl.skills.rewards.metra:METRA", LEARNED, learns_features=True),
}

# A linear embedding finds a body's position far sooner than a deep one. Until it has, most of the reward is noise,
# beside which the usual costs of falling would teach the body to stand still.
LEARNED_ON_A_BODY: Preset = {"model_hidden": "none", "model_steps": 16, "model_rate": 3e-3}
LEARNED_ON_A_BODY |= {"fall_penalty": 3, "caution": 0.5, "switch_rate": 0, "top_speed": 0}
LEARNERS: dict[str, Preset] = {
    "ppo": {},
    "sac": {"rollout_steps": 8, "epochs": 4, "learning_rate": 2e-3, "batch": 256, "steps_per_skill": 50_000},
}


def known_method(name: str) -> str:
    if name not in METHODS:
        raise ValueError(f"must be one of {', '.join(METHODS)}")
    return name
