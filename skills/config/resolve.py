"""From what a user gave, and a survey of the environment, to the full config of a run. These functions are pure."""

import math
from typing import Any, NamedTuple, TypeVar

from wurl.errors import WurlError
from wurl.skills.config import methods, presets
from wurl.skills.config.environments import NAVIGATION, ROBOT, record
from wurl.skills.config.guided import Guided
from wurl.skills.config.methods import METHODS
from wurl.skills.config.options import ControllerTraining, Pretraining, Route
from wurl.skills.config.presets import MOST_SKILLS, Preset, SkillPresets

P = TypeVar("P", bound=Pretraining)
G = TypeVar("G", bound=Guided)

STEPS_PER_SKILL = 60_000
CONTROLLER_STEPS = 1_000_000
POLICY_STEPS = {"es": 1_000_000, "imitation": 600_000, "trpo": 300_000}
TRAVEL = ("position", "motion", "learned")  # features in which skills differ by where they go
FEWEST_UPDATES = 8
EPISODE_STEPS = 400  # where there is no preset
DECISIONS = 50  # that a steerable network makes in a training episode
TRANSITIONS = 64_000  # that it needs
TRIALS = 512  # episodes in which its candidate commands are played
RARE_EVENTS = 8  # times as many, for features that seldom move
MOST_SECONDS = 1800  # of stepping, which only a slow environment reaches
# Options that a steerable network cannot heed, unless they have these values.
PLAIN: Preset = {"method": "apwd", "frame": "world", "rest": False, "smoothness": 0, "task_weight": 0, "top_speed": 0}
NOT_FOR_STEERING = {*PLAIN, "learner", "sharing", "audition", "reward", "aggregate", "rollout_steps", "switch_rate"}
NOT_FOR_STEERING |= {"fall_penalty", "caution", "centre", "neighbours", "sharpness", "projections"}
NOT_FOR_STEERING |= {"minibatches", "gae_lambda"}
FROUDE = 0.5  # speed² / (g height), at which animals change from a walk to a run


class Body(NamedTuple):
    """What is worked out from a user's MJCF model."""

    travel_axes: int
    free: bool
    standing_height: float
    ignored: list[int]  # columns that say where it is, or describe the rest of the scene


class Dynamics(NamedTuple):
    """What random actions show of an environment that has no preset."""

    names: list[str]  # of the columns
    features: Any  # those that suit it
    hidden: list[int]  # columns that no action changes, such as a goal, and those that are measured from them
    flailing: list[int]  # columns that an action changes at once, where others follow smoothly
    rarely_moves: bool  # whether the features mostly stay put, as an object does
    is_body: bool  # whether it falls or travels, and so needs a gait
    time_limit: int
    steps_per_second: int  # rounded down to a power of four, so that it repeats


class Survey(NamedTuple):
    """What is measured of an environment before any default is chosen."""

    name: str
    position: list[set[str]]  # for each axis, every spelling of its column
    body: Body | None = None
    dynamics: Dynamics | None = None


def resolve_library(options: Pretraining, survey: Survey) -> Pretraining:
    """What the user gave wins over the method's defaults, and those over the environment's."""
    if steers(options, survey):
        options = options.parse(options.given() | {"learner": "td3"})
    given = options.given()
    own = skill_presets(options.env, options.env_kwargs, survey)
    usual = "motion" if options.frame == "body" else own.always.get("features", "observation")
    features = given.pop("features", "learned" if METHODS[options.method].learns_features else usual)
    if features == "standardised":
        features = "observation"
        given["standardise"] = True
    features = canonical(features, survey)

    defaults = _for_environment(own, features, usual) | _for_method(options, features, is_body=bool(own.posing))
    planned = options.model_copy(update={"skills": (defaults | given).get("skills", options.skills)}).planned_skills
    defaults = _with_budget(defaults, options, planned)
    if options.learner == "td3" and survey.dynamics:
        defaults |= _for_steering(options, survey.dynamics)
    config = defaults | {"name": survey.name, "features": features} | given
    most = 2 if options.skills == "auto" and "per_stage" not in given else planned
    return checked(Pretraining.parse(config | {"per_stage": min(config.get("per_stage", 1), most)}))


def steers(options: Pretraining, survey: Survey) -> bool:
    """Whether a steerable network is the default: where no gait is needed, and no option asks for another way."""
    changed = {name for name in options.model_fields_set if getattr(options, name) != PLAIN.get(name)}
    suits = survey.dynamics is not None and not survey.dynamics.is_body
    return suits and not changed & NOT_FOR_STEERING and options.features != "learned"


def _for_steering(options: Pretraining, found: Dynamics) -> Preset:
    episode = min(found.time_limit, options.given().get("episode_steps", EPISODE_STEPS))
    repeat = max(1, episode // DECISIONS)
    steps = TRANSITIONS * repeat * (RARE_EVENTS if found.rarely_moves else 1) + TRIALS * episode
    affordable = MOST_SECONDS * found.steps_per_second
    return {"action_repeat": repeat, "steps": None if options.minutes else min(steps, affordable)}


def canonical(features: Any, survey: Survey) -> Any:
    """One name for the position, and one for the motion, however their columns are spelled."""
    parts = set(features.split(",") if isinstance(features, str) else map(str, features))
    motion = [{"motion", f"motion.{axis}"} for axis in ("forward", "sideways", "turn")]
    for name, axes in (("position", survey.position), ("motion", motion)):
        if parts <= set().union(*axes) and all(parts & axis for axis in axes):
            return name
    return features


def skill_presets(env: str, kwargs: dict[str, Any], survey: Survey) -> SkillPresets:
    body = survey.body
    if found := survey.dynamics:
        steps = {} if found.is_body else {"episode_steps": min(found.time_limit, EPISODE_STEPS)}
        return SkillPresets({"features": found.features, "ignore": found.hidden} | steps)
    if body is None:
        return record(env, kwargs).skills
    if not body.travel_axes:
        return SkillPresets(presets.REACHING, {}, presets.POSING)
    travelling = presets.BALANCING if body.travel_axes == 1 else presets.TRAVELLING
    if body.free:
        travelling = presets.WALKING | {"top_speed": round((FROUDE * 9.81 * body.standing_height) ** 0.5, 2)}
    return SkillPresets(presets.MODEL | {"ignore": body.ignored}, travelling, presets.POSING)


def _for_environment(own: SkillPresets, features: Any, usual: Any) -> Preset:
    defaults = own.always | (own.travelling if features in TRAVEL else own.posing)
    if defaults.get("sharing") == "gait" and features != usual:  # its layout holds only in the usual features
        defaults |= presets.TRAVELLING | {"top_speed": 0}
    return defaults | ({"scored_on": usual} if features == "learned" else {})


def _for_method(options: Pretraining, features: Any, is_body: bool) -> Preset:
    method = METHODS[options.method]
    defaults = method.defaults | ({"skills": method.skills} if method.skills else {})
    if features == "learned":
        defaults = methods.LEARNED | defaults | (methods.LEARNED_ON_A_BODY if is_body else {})
    elif is_body and features not in TRAVEL:
        defaults |= method.posing
    return defaults | methods.LEARNERS[options.learner]


def _with_budget(defaults: Preset, options: Pretraining, skills: int) -> Preset:
    """Neither the steps nor the simulations depend on the machine, so a run means the same everywhere."""
    defaults = dict(defaults)
    steps = defaults.pop("steps_per_skill", STEPS_PER_SKILL) * skills
    scale = defaults.pop("scale", 1)
    if scale > 1 and "simulations" not in options.model_fields_set and options.learner == "ppo":
        if options.steps:  # a smaller budget gets fewer simulations, not fewer updates
            scale = max(1, min(scale, options.steps // steps))
        defaults["simulations"] *= scale
        steps *= scale
    return defaults | {"steps": None if options.minutes else steps}


def added_budget(parent: Pretraining, survey: Survey, skills: int, steps: int | None) -> Preset:
    """The steps for so many more skills, and the parent's simulations unless they would leave too few updates."""
    if parent.learner == "td3":  # the network is stored, and only the candidates are played
        return {"steps": steps or TRIALS * min(parent.episode_steps, EPISODE_STEPS), "simulations": parent.simulations}
    given: Preset = {"env": parent.env, "env_kwargs": parent.env_kwargs, "learner": parent.learner}
    usual = resolve_library(Pretraining.parse(given), survey)
    assert usual.steps
    steps = steps or usual.steps // usual.planned_skills * skills
    if steps >= FEWEST_UPDATES * parent.simulations * parent.rollout_steps:
        return {"steps": steps, "simulations": parent.simulations}
    given |= {"features": parent.features, "steps": math.ceil(steps / skills * usual.planned_skills)}
    fewer = resolve_library(Pretraining.parse(given), survey).simulations
    return {"steps": steps, "simulations": min(parent.simulations, fewer)}


def checked(config: P) -> P:
    name = config.method
    method = METHODS[name]
    if not 2 <= config.planned_skills <= MOST_SKILLS:
        raise WurlError(f"skills: a library needs at least 2, and holds at most {MOST_SKILLS}")
    if config.rest and (config.skills == "auto" or not method.grows):
        raise WurlError("rest needs a number of skills, and the method apwd or pwd")
    if method.skills not in (None, config.skills):
        raise WurlError(f"{name} sets two skills against each other; got skills {config.skills}. Use apwd for more")
    if config.skills == "auto" or config.per_stage < config.planned_skills:
        check_incremental(name, "with skills auto or a per_stage below skills")
    if config.learner == "td3":
        unheeded = [name for name, plain in PLAIN.items() if (getattr(config, name) or plain) != plain]
        for option in unheeded + ["features"] * config.learns_features + ["sharing"] * (config.sharing != "none"):
            raise WurlError(f"learner td3 cannot heed {option} {getattr(config, option)}; use ppo or sac")
    if config.sharing == "gait" and name != "apwd":
        raise WurlError(f"sharing 'gait' lays skills out for apwd; got method {name}")
    if config.scored_on in ("learned", "standardised"):
        raise WurlError(f"scored_on takes raw features: position, observation or columns; got {config.scored_on}")
    return config


def check_incremental(method: str, how: str) -> None:
    if not METHODS[method].grows:
        raise WurlError(f"{method} learns all its skills together, so it cannot add any {how}; apwd and pwd can")


def resolve_policy(options: G, survey: Survey) -> G:
    defaults = {"name": f"{survey.name}-{options.method}", "steps": POLICY_STEPS[options.method]}
    defaults |= record(options.env, options.env_kwargs).policies.get(options.method, {})
    return _over(defaults, options)


def has_default_task(env: str) -> bool:
    return env == ROBOT or bool(record(env).task)


def wants_goals(options: ControllerTraining, env: str) -> bool:
    """Whether the task is a route for the library's own body, as it is by default for a user's robot."""
    return options.goals is not None or (env == ROBOT and options.task is None)


def resolve_controller(
    options: ControllerTraining, env: str, env_kwargs: dict[str, Any], name: str, survey: Survey
) -> ControllerTraining:
    """For a library of this `name` on `env`."""
    own_task = record(env).task
    chosen: Preset = {"task": options.task or own_task}
    if wants_goals(options, env):
        if options.task not in (None, NAVIGATION):
            raise WurlError("give a task or goals, not both")
        goals = options.given().get("goals") or Route().goals
        body = Route(env=env, env_kwargs=env_kwargs).given()
        chosen = {"task": NAVIGATION, "goals": goals}
        chosen["task_kwargs"] = body | options.given().get("task_kwargs", {}) | {"goals": goals}
    if chosen["task"] is None:
        raise WurlError(f"{env} has no built-in task; give --goals or --task, or learn skills alone with pretrain")

    defaults: Preset = {"name": f"{name}-controller", "steps": CONTROLLER_STEPS}
    defaults |= record((own_task or env) if chosen["task"] == NAVIGATION else chosen["task"]).controller
    if chosen["task"] == NAVIGATION:  # it need see no more than the skills do
        always = skill_presets(env, env_kwargs, survey).always
        defaults |= {option: always[option] for option in ("ignore", "draft") if option in always}
    return _over(defaults, options.parse(options.given() | chosen))


def _over(defaults: Preset, options: Any) -> Any:
    return options.parse(defaults | ({"steps": None} if options.minutes else {}) | options.given())
