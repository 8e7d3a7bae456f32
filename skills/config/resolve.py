"""From what a user gave, and a survey of the environment, to the full config of a run. These functions are pure."""

from typing import Any

from wurl.errors import WurlError
from wurl.skills.config import derived, methods, presets
from wurl.skills.config.environments import record
from wurl.skills.config.findings import Survey
from wurl.skills.config.guided import Guided
from wurl.skills.config.methods import METHODS
from wurl.skills.config.options import Pretraining
from wurl.skills.config.presets import MOST_SKILLS, Preset

STEPS_PER_SKILL = 60_000
POLICY_STEPS = {"es": 1_000_000, "imitation": 600_000, "trpo": 300_000}
TRAVEL = ("position", "motion", "learned")  # features in which skills differ by where they go
FEWEST_UPDATES = 8
# Options that places cannot heed, unless they have these values.
PLAIN: Preset = {"frame": "world", "rest": False, "smoothness": 0, "task_weight": 0, "top_speed": 0}


def resolve_library(options: Pretraining, survey: Survey) -> Pretraining:
    """What the user gave wins over the method's defaults, and those over the environment's."""
    given = options.given()
    own = for_environment(options, survey)
    usual = "motion" if options.frame == "body" else own.get("features", "observation")
    features = given.pop("features", "learned" if METHODS[options.method].learns_features else usual)
    if features == "standardised":
        features = "observation"
        given["standardise"] = True
    features = canonical(features, survey)
    skills = options.model_copy(update={"skills": (own | given).get("skills", options.skills)}).planned_skills

    steering = given.get("steering") or _usual_steering(options, survey, features)
    if steering == "none":
        defaults = _for_method(options, survey, own, features) | ({"scored_on": usual} if features == "learned" else {})
    else:
        defaults = _for_steering(options, survey, own, steering, skills)
    if options.steps and (steering == "velocities" or (survey.dynamics and survey.dynamics.body)):
        # A smaller budget gets fewer simulations, not fewer updates.
        chosen = options.model_copy(update=defaults | given)
        most = options.steps // (chosen.rollout_steps * chosen.action_repeat * derived.UPDATES)
        defaults["simulations"] = min(chosen.simulations, max(derived.FEWEST_SIMULATIONS, most))
    # Neither the steps nor the simulations depend on the machine, so a run means the same everywhere.
    per_skill = defaults.pop("steps_per_skill", None if "steps" in defaults else STEPS_PER_SKILL)
    defaults |= {"steps": per_skill * skills} if per_skill else {}
    defaults |= {"steps": None, "overtime": 0} if options.minutes or options.steps else {}
    config = defaults | {"name": survey.name, "features": features, "steering": steering} | given
    most = 2 if options.skills == "auto" and "per_stage" not in given else skills
    return checked(Pretraining.parse(config | {"per_stage": min(config.get("per_stage", 1), most)}))


def _usual_steering(options: Pretraining, survey: Survey, features: Any) -> str:
    """Velocities for what travels and places for the rest, unless an option asks for another way."""
    if (options.method, options.learner, options.sharing) != ("apwd", "ppo", "none") or features == "learned":
        return "none"
    if (found := survey.dynamics) and found.body:
        travels = features in TRAVEL or features == found.features
        return "velocities" if travels else "none"
    heeded = all((getattr(options, name) or plain) == plain for name, plain in PLAIN.items())
    usual = record(options.env, options.env_kwargs).skills.steered.get("steering", "places")
    return usual if heeded or usual == "velocities" else "none"


def for_environment(options: Pretraining, survey: Survey) -> Preset:
    if not (found := survey.dynamics):
        named = {"features": "position"} if options.position else {}
        return record(options.env, options.env_kwargs).skills.always | named
    own = {"episode_steps": min(found.time_limit, derived.EPISODE_STEPS)}
    if found.body:
        own = derived.for_body(found, found.body, options.planned_skills)
    return own | {"features": found.features, "ignore": found.hidden}


def _for_steering(options: Pretraining, survey: Survey, own: Preset, steering: str, skills: int) -> Preset:
    found = survey.dynamics
    own = {name: value for name, value in own.items() if name != "steps_per_skill"}
    steered = record(options.env, options.env_kwargs).skills.steered
    steered = steered if steered.get("steering") == steering else {}
    if steering == "places":
        episode = int((own | options.given()).get("episode_steps", options.episode_steps))
        # A place can only be reached by a skill that sees where it is.
        where = {int(spelling) for axis in survey.position for spelling in axis if spelling.isdigit()}
        where |= set(own["features"]) if found and found.travels and isinstance(own["features"], list) else set()
        own["ignore"] = sorted(set(Pretraining(ignore=own.get("ignore", ())).ignore) - where)
        return own | presets.PLACES | derived.for_places(found, episode, skills) | steered
    own |= presets.VELOCITIES
    if found and found.body:
        own |= derived.for_velocities(found, found.body, own["steps"], skills, bool(options.minutes))
        if options.steps and options.steps < derived.STEPS_FOR_A_GAIT and not options.rest:  # resting needs tracking
            own["pushing"] = derived.LONGEST_PUSHING
    else:
        own |= steered
    return own


def _for_method(options: Pretraining, survey: Survey, own: Preset, features: Any) -> Preset:
    method = METHODS[options.method]
    body = survey.dynamics.body if survey.dynamics else None
    defaults = method.defaults | ({"skills": method.skills} if method.skills else {})
    if features == "learned":
        defaults = methods.LEARNED | defaults | (methods.LEARNED_ON_A_BODY if body else {})
    if body and features in TRAVEL:
        own = own | presets.TRAVELLING
        if body.free and defaults.get("sharing") == "code":  # codes that are directions let one gait serve for all
            own["dimensions"] = 2
    elif body:
        own = own | presets.POSING | record(options.env, options.env_kwargs).skills.posing | method.posing
    return own | defaults | methods.LEARNERS[options.learner]


def canonical(features: Any, survey: Survey) -> Any:
    """One name for the position, and one for the motion, however their columns are spelled."""
    parts = set(features.split(",") if isinstance(features, str) else map(str, features))
    motion = [{"motion", f"motion.{axis}"} for axis in ("forward", "sideways", "turn")]
    for name, axes in (("position", survey.position), ("motion", motion)):
        if parts <= set().union(*axes) and all(parts & axis for axis in axes):
            return name
    return features


def added_budget(parent: Pretraining, survey: Survey, skills: int, steps: int | None, steerable: bool) -> Preset:
    """The steps for so many more skills, and the parent's simulations unless they would leave too few updates."""
    if steerable:  # the network is stored, and only the candidates are played
        trials = derived.trial_episodes(parent.steering, parent.planned_skills + skills, parent.episode_steps)
        return {
            "steps": steps or trials * parent.episode_steps,
            "refine": parent.refine if steps else 0,
            "overtime": 0,
            "simulations": min(parent.simulations, presets.BODY["simulations"]),
        }
    kind = {"env", "env_kwargs", "learner", "steering", "features", "position", "frame"}
    given = parent.model_dump(mode="json", include=kind)
    usual = resolve_library(Pretraining.parse(given), survey)
    assert usual.steps
    steps = steps or (usual.steps if parent.steering != "none" else usual.steps // usual.planned_skills * skills)
    enough = steps >= FEWEST_UPDATES * parent.simulations * parent.rollout_steps
    return {"steps": steps, "simulations": parent.simulations if enough else min(parent.simulations, usual.simulations)}


def checked[P: Pretraining](config: P) -> P:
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
    if config.steering != "none":
        plain = {"method": "apwd", "learner": "ppo", "sharing": "none"} | (PLAIN if config.steering == "places" else {})
        unheeded = [option for option, value in plain.items() if (getattr(config, option) or value) != value]
        for option in unheeded + ["features"] * config.learns_features:
            raise WurlError(
                f"steering {config.steering} cannot heed {option} {getattr(config, option)}; use steering none"
            )
    if config.scored_on in ("learned", "standardised"):
        raise WurlError(f"scored_on takes raw features: position, observation or columns; got {config.scored_on}")
    return config


def check_incremental(method: str, how: str) -> None:
    if not METHODS[method].grows:
        raise WurlError(f"{method} learns all its skills together, so it cannot add any {how}; apwd and pwd can")


def resolve_policy[G: Guided](options: G, survey: Survey) -> G:
    defaults = {"name": f"{survey.name}-{options.method}", "steps": POLICY_STEPS[options.method]}
    defaults |= record(options.env, options.env_kwargs).policies.get(options.method, {})
    return over(defaults, options)


def over(defaults: Preset, options: Any) -> Any:
    return options.parse(defaults | ({"steps": None} if options.minutes else {}) | options.given())
