"""From what a user gave, and a survey of the task, to the full config of a controller. These functions are pure."""

from wurl.errors import WurlError
from wurl.skills.config import derived, presets
from wurl.skills.config.environments import NAVIGATION, ROBOT, record
from wurl.skills.config.findings import Fit, Survey, Task
from wurl.skills.config.options import ControllerTraining, Pretraining, Route
from wurl.skills.config.presets import Preset
from wurl.skills.config.resolve import for_environment, over

STEPS = 1_000_000  # of meta-PPO
DECISIONS = 50_000  # of Q-learning
GOAL_DECISIONS = 80_000
STRIDE = 0.25  # seconds for which a body keeps a skill
FORESIGHT = {False: 0.4, True: 0.25}  # share of an episode that the discount looks ahead: less where there is a goal
COMMANDS = 24
MOST_PRIMITIVE = 4  # actions, beyond which constant ones along each axis do nothing useful
OVERTIME = 9  # times the budget
OF_PPO = {"entropy", "gae_lambda", "minibatches"}  # options that q would not heed

Q: Preset = {"simulations": 32, "hidden": (64, 64), "learning_rate": 2e-3, "epochs": 48, "batch": 128}
HINDSIGHT: Preset = {"hindsight": True, "simulations": 16, "hidden": (128, 128), "learning_rate": 1e-3, "batch": 256}


def has_default_task(env: str) -> bool:
    """wurl's own mazes and rooms pay no reward."""
    return bool(record(env).task or not record(env).skills.always)


def wants_goals(options: ControllerTraining, env: str) -> bool:
    """Whether the task is a route for the library's own body, as it is by default for a user's robot."""
    return options.goals is not None or (env == ROBOT and options.task is None)


def with_task(options: ControllerTraining, body: Route) -> ControllerTraining:
    """The options with their task, for a library on that body's environment."""
    given = options.given()
    if wants_goals(options, body.env):
        if options.task not in (None, NAVIGATION):
            raise WurlError("give a task or goals, not both")
        goals = given.get("goals") or Route().goals
        kwargs = body.given() | given.get("task_kwargs", {}) | {"goals": goals}
        return options.parse(given | {"task": NAVIGATION, "goals": goals, "task_kwargs": kwargs})
    if options.task:
        return options
    if not has_default_task(body.env):
        raise WurlError(f"{body.env} pays no reward; give --goals or --task, or learn skills alone with pretrain")
    given |= {"env": None, "env_kwargs": None}
    if task := record(body.env).task:
        return options.parse(given | {"task": task})
    kwargs = body.given().get("env_kwargs", {}) | given.get("task_kwargs", {})
    return options.parse(given | {"task": body.env, "task_kwargs": kwargs})


def is_navigation(task: str | None) -> bool:
    return task == NAVIGATION or bool(record(str(task)).route)


def for_navigation(options: ControllerTraining, body: Route, survey: Survey) -> ControllerTraining:
    """`survey` is of the body."""
    _check_hindsight(options, possible=False)
    defaults: Preset = {"steps": STEPS}
    own = options.task == NAVIGATION
    defaults |= record((record(body.env).task or body.env) if own else str(options.task)).controller
    if own:  # it need see no more than the skills do
        always = for_environment(Pretraining.parse(body.given()), survey)
        defaults |= {option: always[option] for option in ("ignore", "draft") if option in always}
    if options.learner == "q":
        defaults |= Q | {"rollout_steps": 16, "steps": DECISIONS * options.horizon}
    return over(defaults, options)


def for_task(options: ControllerTraining, task: Task, fit: Fit) -> ControllerTraining:
    given = options.given()
    implies_ppo = "learner" not in given and bool(given.keys() & OF_PPO)
    learner = given.get("learner", "ppo" if implies_ppo else "q")
    _check_hindsight(options, task.is_goal and learner == "q")
    horizon = derived.action_repeat(min(task.time_limit, derived.EPISODE_STEPS), task.lifetime)
    if not (task.lifetime or fit.takes_goal):  # one step makes too little difference to tell the choices apart
        horizon = max(horizon, 2)
    if fit.travels and fit.period:
        horizon = max(1, min(round(STRIDE / fit.period), task.time_limit // 10))
    horizon = given.get("horizon", horizon)
    decisions = -(-task.time_limit // horizon)
    affordable = derived.MOST_SECONDS * task.steps_per_second
    defaults: Preset = {
        "learner": learner,
        "horizon": horizon,
        "discount": round((1 - 1 / min(max(FORESIGHT[task.is_goal] * decisions, 10), 100)) ** (1 / horizon), 5),
        "ignore": fit.unneeded + (fit.limbs if task.is_goal and fit.travels else []),
        "commands": 0 if implies_ppo else COMMANDS,
        "primitives": not (implies_ppo or fit.travels or task.is_goal) and task.actions <= MOST_PRIMITIVE,
        "steps": min(STEPS, affordable),
    }
    if learner == "q" and given.get("hindsight", task.is_goal):
        steps = min(GOAL_DECISIONS * horizon, affordable)
        defaults |= Q | HINDSIGHT | {"rollout_steps": min(decisions, 2**12), "steps": steps}
        defaults["overtime"] = OVERTIME * steps
        defaults |= _for_learning_on(task, horizon, affordable) if fit.takes_goal and not options.commands else {}
    elif learner == "q":
        defaults |= Q | {"rollout_steps": min(decisions, 50), "steps": min(DECISIONS * horizon, affordable)}
    return over(defaults | ({"overtime": 0} if options.steps or options.minutes else {}), options)


def _check_hindsight(options: ControllerTraining, possible: bool) -> None:
    if options.hindsight and not possible:
        raise WurlError("hindsight needs the learner q, and a task that observes achieved_goal and desired_goal")


def _for_learning_on(task: Task, horizon: int, affordable: int) -> Preset:
    """The steps are for a trial of the network as it is. Only if that fails anywhere does it need more."""
    defaults = {name: presets.PLACES[name] for name in ("simulations", "epochs")}
    return defaults | {
        "discount": round(derived.PLACE_DISCOUNT ** (1 / horizon), 4),
        "learning_rate": 7e-4,
        "commands": 0,
        "steps": task.time_limit,
        "overtime": min(3 * GOAL_DECISIONS * horizon, affordable),
    }
