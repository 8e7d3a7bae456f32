"""What each method and learner changes in an environment's defaults, and what it cannot do."""

from typing import Any, TypeVar

from wurl.errors import WurlError
from wurl.skills.config.options import Pretraining
from wurl.skills.config.parsing import MOST_SKILLS

Preset = dict[str, Any]
P = TypeVar("P", bound=Pretraining)

ALL = MOST_SKILLS
TRAVEL = ("position", "motion", "learned")  # features in which skills differ by where they go
INCREMENTAL = ("apwd", "pwd")  # the others learn a model of a fixed set of skills

# The audition and the gait's layout come from the Wasserstein objective, so a method with another has neither.
TOGETHER: Preset = {"per_stage": ALL, "audition": 0, "sharing": "none"}
LEARNED: Preset = TOGETHER | {"sharing": "code", "reward": "drift", "dimensions": 2, "neighbours": ALL, "sharpness": 1}
METHODS: dict[str, Preset] = {
    "apwd": {},
    # One reward for a whole episode can only tell apart noise that lasts.
    "pwd": TOGETHER | {"discount": 0.999, "gae_lambda": 1, "noise_memory": 0.8, "learning_rate": 5e-3},
    "tf1": TOGETHER | {"skills": 2},
    "tf2": TOGETHER | {"skills": 2},
    "diayn": TOGETHER | {"sharing": "code"},
    "diayn-i": TOGETHER,
    "dads": TOGETHER | {"sharing": "code"},
    "dads-i": TOGETHER,
    "metra": LEARNED,
}
# A linear embedding finds a body's position far sooner than a deep one. Until it has, most of the reward is noise,
# beside which the usual costs of falling would teach the body to stand still.
LEARNING_BODY: Preset = {"model_hidden": "none", "model_steps": 16, "model_rate": 3e-3}
LEARNING_BODY |= {"fall_penalty": 3, "caution": 0.5, "switch_rate": 0, "top_speed": 0}
POSING: dict[str, Preset] = {  # for a body's other features; a classifier that lags keeps the skills moving apart
    "diayn": {"model_steps": 1, "discount": 0.98, "first_noise": 1},
    "dads": {"model_steps": 12, "model_hidden": (128, 128)},
}
SAC: Preset = {"rollout_steps": 8, "epochs": 4, "learning_rate": 2e-3, "batch": 256, "steps_per_skill": 50_000}


def preset(options: Pretraining, features: Any, is_body: bool) -> Preset:
    found = (LEARNED if features == "learned" else {}) | METHODS[options.method]
    found |= LEARNING_BODY if is_body and features == "learned" else {}
    found |= POSING.get(options.method.removesuffix("-i"), {}) if is_body and features not in TRAVEL else {}
    return found | (SAC if options.learner == "sac" else {})


def checked(config: P) -> P:
    method = config.method
    if not 2 <= config.planned_skills <= MOST_SKILLS:
        raise WurlError(f"skills: a library needs at least 2, and holds at most {MOST_SKILLS}")
    if config.rest and (config.skills == "auto" or method not in INCREMENTAL):
        raise WurlError("rest needs a number of skills, and the method apwd or pwd")
    if method in ("tf1", "tf2") and config.skills != 2:
        raise WurlError(f"{method} sets two skills against each other; got skills {config.skills}. Use apwd for more")
    if config.skills == "auto" or config.per_stage < config.planned_skills:
        check_incremental(method, "with skills auto or a per_stage below skills")
    if config.sharing == "gait" and method != "apwd":
        raise WurlError(f"sharing 'gait' lays skills out for apwd; got method {method}")
    if config.scored_on in ("learned", "standardised"):
        raise WurlError(f"scored_on takes raw features: position, observation or columns; got {config.scored_on}")
    return config


def check_incremental(method: str, how: str) -> None:
    if method not in INCREMENTAL:
        raise WurlError(f"{method} learns all its skills together, so it cannot add any {how}; apwd and pwd can")
