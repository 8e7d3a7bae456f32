"""Options, each declared once. Flags, flow parameters and docs/options.md are made from these models."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wurl.skills.config.environments import NAVIGATION, ROBOT, is_stock_mujoco
from wurl.skills.config.methods import METHODS, known_method
from wurl.skills.config.migration import migrated
from wurl.skills.config.parsing import (
    Alias,
    Arguments,
    Columns,
    Count,
    Features,
    Goals,
    Name,
    Options,
    Position,
    Requirements,
    Share,
    Skills,
    Widths,
)
from wurl.skills.config.presets import MOST_SKILLS

# The options that most runs need. The rest tune the learning, and help lists them apart.
EVERYDAY = {
    "env",
    "env_kwargs",
    "skills",
    "per_stage",
    "features",
    "position",
    "ignore",
    "method",
    "steering",
    "learner",
    "device",
}
EVERYDAY |= {"methods", "seeds", "options", "controller", "controller_options", "workers", "cluster", "output"}
EVERYDAY |= {"frame", "rest", "smoothness", "top_speed", "skill_columns"}
EVERYDAY |= {"require", "alias", "experiment", "resume"}
EVERYDAY |= {"library", "task", "task_kwargs", "goals", "horizon", "name", "seed", "steps", "minutes"}
EVERYDAY |= {"embedding", "estimator", "regulariser", "region", "demos", "skill", "demo_episodes", "task_weight"}

EXPERIMENT = "wurl"
ABOUT_ENV = "Gymnasium id, module:Id for one that a module registers, or a MuJoCo model such as robot.xml."
ABOUT_POSITION = "Where it is, for features, cards, maps and goals: columns, a Dict key, info:KEY or body:NAME."
ABOUT_TASK = "Gymnasium id of the task. By default the skills' own environment, or for wurl's own bodies navigation."
HELD_OUT = 2**32  # seeds stay below this and evaluation adds it, so its episodes are never ones that training saw


class Promoting(Options):
    require: Requirements | None = Field(
        None, description="Fail unless the scores pass, such as 'nearest_wd>=3,dsr>0.9'."
    )
    alias: Alias | None = Field(None, description="An alias to move to the version, if it passes.")


class Running(Promoting):
    """What every command that trains takes."""

    name: Name | None = Field(None, description="Name to register under. By default it comes from the environment.")
    seed: int = Field(0, ge=0, lt=HELD_OUT, description="Seed of all randomness.")
    steps: Count | None = Field(None, description="Budget in environment steps, for the whole run.")
    minutes: float | None = Field(None, gt=0, description="Budget in minutes of training, in place of steps.")
    episodes: int | None = Field(None, ge=3, le=1000, description="Episodes for the scores, or for each skill's.")
    experiment: str = Field(EXPERIMENT, min_length=1, max_length=250, description="The MLflow experiment.")
    resume: bool = Field(True, description="Carry on from the checkpoint of the same command, if one is unfinished.")

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.minutes:
            raise ValueError("give steps or minutes, not both")
        return self


class Training(Running):
    """What every command takes that starts from new networks."""

    simulations: Count = Field(32, le=2**16, description="Parallel environments.")
    hidden: Widths = Field((64, 64), description="Widths of the hidden layers, or none.")
    learning_rate: float = Field(2e-3, gt=0, description="Adam's first step size, which then falls linearly.")
    draft: Share = Field(0, description="Coarse physics: the leading share of training on a faster integrator.")


class OnPolicy(Training):
    """What PPO and TRPO take."""

    rollout_steps: Count = Field(200, le=2**12, description="Steps of each simulation between updates.")
    epochs: Count = Field(4, description="Adam's passes over each rollout.")
    minibatches: Count = Field(4, description="Gradient steps in each pass.")
    discount: float = Field(0.97, gt=0, lt=1, description="Discount for each environment step.")
    gae_lambda: Share = Field(
        0.9, description="GAE's lambda: how far advantages rely on later rewards, not the critic."
    )


class Pretraining(OnPolicy):
    """Learn a library of skills with no task reward, evaluate it and register it."""

    env: str = Field("wurl/FreeRun-v0", description=ABOUT_ENV)
    env_kwargs: Arguments = Field({}, description="Arguments of the environment, as a JSON object.")
    skills: Skills = Field(10, description="Number of skills, or auto to add them while they are distinct.")
    most_skills: int = Field(32, ge=3, le=MOST_SKILLS, description="Where auto stops; it plans its budget for so many.")
    distinct: float = Field(
        0.3, gt=0, description="For auto: a new skill's least distance, over that of an average pair."
    )
    per_stage: Count = Field(1, description="Skills trained together in each stage.")
    features: Features = Field(
        "observation",
        description="Where distance is measured: position, observation, 0,1, standardised, learned, or names: "
        "a Dict key, info:KEY, body:NAME, module:function, motion.",
    )
    position: Position | None = Field(None, description=ABOUT_POSITION)
    frame: Literal["world", "body"] = Field(
        "world", description="body gives skills relative to the heading: forward, sideways and turning."
    )
    rest: bool | None = Field(None, description="Add a skill that stops and stands, as the last one.")
    smoothness: float = Field(0, ge=0, description="Action-rate penalty, in steps of typical reward.")
    task_weight: float = Field(0, ge=0, description="Weight of the environment's own reward, beside 1 for the skills'.")
    top_speed: float = Field(
        0,
        ge=0,
        description="Speed limit, a second: faster features earn less. A walking robot's follows from its height.",
    )
    swing: float = Field(
        0, ge=0, description="Action scale: radians that a servo may leave the start pose by; 0 for any."
    )
    standardise: bool = Field(False, description="Measure each of the features in units of its own spread.")
    scored_on: Features | None = Field(None, description="The raw features of the scores, if not those of training.")
    ignore: Columns = Field((), description="Observation columns that the skills cannot see, such as 0,1 or none.")
    method: Annotated[str, AfterValidator(known_method)] = Field(
        "apwd", description=f"The intrinsic reward: {', '.join(METHODS)}."
    )
    steering: Literal["places", "velocities", "none"] = Field(
        "none",
        description="What a steerable network is told, among whose commands APWD chooses; a survey picks it. "
        "none is the paper's algorithm, in which the reward trains each skill from scratch.",
    )
    refine: Share = Field(0.1, lt=1, description="The share of the budget in which APWD trains on the chosen skills.")
    pushing: Share = Field(
        0.3, lt=0.5, description="For velocities: the leading share that pays for speed alone, before any tracking."
    )
    ahead: bool = Field(False, description="Meanwhile command only straight ahead, so that one gait is learned first.")
    contact: Share = Field(0, description="For places: the share of the reward for being near an object to move.")
    waves: int = Field(
        16, ge=0, le=256, description="For places: the critic's sine waves, for walls. With an object they overfit."
    )
    overtime: int = Field(
        0, ge=0, description="Most steps beyond the budget, for a body that has not yet learned to stay up."
    )
    learner: Literal["ppo", "sac"] = Field("ppo", description="ppo, or with no steering sac.")
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N.")
    episode_steps: Count = Field(200, description="Length of an episode, unless the environment ends it sooner.")
    reward: Literal["margin", "drift", "credit"] = Field(
        "margin", description="How APWD pays a step; see docs/method.md. 'credit' is the paper's."
    )
    aggregate: Literal["soft", "min", "mean"] = Field(
        "soft", description="Of the distances to other skills: min, mean, or soft for the next two options."
    )
    neighbours: Count = Field(3, description="Nearest other skills that a skill moves away from.")
    sharpness: float = Field(
        6, ge=0, description="Soft minimum: a neighbour weighs its distance to the power of minus this."
    )
    projections: Count = Field(8, le=1024, description="Random directions for each APWD estimate.")
    centre: bool = Field(
        False, description="Reward centring: subtract a skill's mean, so that staying alive earns nothing."
    )
    sharing: Literal["none", "weights", "code"] = Field(
        "none",
        description="Parameter sharing, with no steering: none; weights, not biases; or one network told a code.",
    )
    first_noise: float = Field(0.4, gt=0, description="Exploration noise at first, in half action ranges.")
    last_noise: float = Field(0.1, gt=0, description="Exploration noise at the end.")
    noise_memory: float = Field(0, ge=0, lt=1, description="Autocorrelation of that noise from one step to the next.")
    fall_penalty: float = Field(10, ge=0, description="Termination penalty for a fall, in steps of typical reward.")
    caution: float = Field(0, ge=0, description="Tilt penalty: the cost of each step near a fall, in the same unit.")
    switch_rate: Share = Field(
        0, description="State randomisation: chance each step of taking over another skill's body."
    )
    forwards: bool = Field(False, description="On a heading, lead with the body's x axis, not the way it goes fastest.")
    turning: float = Field(
        2, ge=0, description="Radians a second at which a skill turns to its heading. With less it learns to sidestep."
    )
    bumps: Share = Field(0, description="For velocities: chance each step that a free body is jolted, as by a wall.")
    action_repeat: Count = Field(
        1, le=100, description="Steps for which a steerable network holds an action in training."
    )
    batch: Count = Field(128, le=2**16, description="TD3's minibatch, or SAC's for each skill.")
    replay: Count = Field(
        200_000, le=10**7, description="Transitions that TD3 keeps, or SAC for all of a stage's skills."
    )
    dimensions: int = Field(0, ge=0, le=1024, description="Of codes and learned features; 0 gives one for each skill.")
    model_hidden: Widths = Field(
        (64, 64), description="Hidden layers of a classifier, dynamics, potential or embedding."
    )
    model_rate: float = Field(2e-3, gt=0, description="Adam's step size for that model.")
    model_steps: Count = Field(4, description="Its gradient steps for each rollout.")

    @model_validator(mode="before")
    @classmethod
    def _of_an_old_release(cls, given: Any) -> Any:
        return migrated(given, extends="library" in given)

    @property
    def planned_skills(self) -> int:
        return self.most_skills if self.skills == "auto" else self.skills + bool(self.rest)

    @property
    def learns_features(self) -> bool:
        return self.features == "learned" or METHODS[self.method].learns_features


class Extension(Pretraining):
    """The full config of `wurl extend`, in which `skills` and `most_skills` count the old ones too."""

    library: str


class Elsewhere(Options):
    env: str | None = Field(None, description="Environment to use in place of the stored one; needed for module:Id.")
    env_kwargs: Arguments | None = Field(None, description="Its arguments, in place of the stored ones.")


class Extending(Elsewhere, Running):
    """Add skills to a library, as a new version in which the old ones are unchanged."""

    library: str = Field(description="The library: NAME, NAME/3, NAME@alias or an exported file.")
    skills: Skills = Field(1, description="Number of skills to add, or auto to add them while they are distinct.")
    most_skills: int = Field(16, ge=1, le=MOST_SKILLS, description="The most that auto adds.")
    distinct: float | None = Field(
        None, gt=0, description="For auto: a new skill's least distance; by default as before."
    )
    per_stage: Count | None = Field(None, description="Skills trained together in each stage; by default as before.")
    device: str = Pretraining.model_fields["device"]  # type: ignore[assignment]
    features: Features | None = Field(None, description="The library's own module:function, to allow its import.")


class ControllerTraining(Elsewhere, OnPolicy):
    """Train a controller on a library's skills, and register it."""

    library: str = Field(description="The skills: NAME, NAME/3, NAME@alias or an exported file.")
    task: str | None = Field(None, description=ABOUT_TASK)
    task_kwargs: Arguments = Field({}, description="Arguments of the task, as a JSON object.")
    goals: Goals | None = Field(None, description="In place of a task: points, '2,2 -2,2', or a number of random ones.")
    learner: Literal["ppo", "q"] = Field(
        "ppo", description="ppo, or q, which learns off-policy. Outside wurl's navigation, a survey picks it."
    )
    simulations: Count = Field(64, le=2**16, description=OnPolicy.model_fields["simulations"].description)
    learning_rate: float = Field(3e-3, gt=0, description=OnPolicy.model_fields["learning_rate"].description)
    rollout_steps: Count = Field(8, le=2**12, description="Choices of a skill in each simulation between updates.")
    discount: float = Field(0.99, gt=0, lt=1, description=OnPolicy.model_fields["discount"].description)
    horizon: Count = Field(
        20, description="Environment steps that a chosen skill runs for. Outside navigation, it follows from the task."
    )
    skill_columns: Columns = Field((), description="The task's columns that the skills get, if they are not found.")
    ignore: Columns = Field((), description="Columns of the task's observation that the controller cannot see.")
    commands: int = Field(
        0,
        ge=0,
        le=MOST_SKILLS,
        description="More commands of the steerable network to choose among, beside the skills.",
    )
    primitives: bool = Field(False, description="Also choose among small constant actions.")
    hindsight: bool = Field(False, description="For q on a goal task: learn to be near any goal, by replaying others.")
    overtime: int = Field(0, ge=0, description="Most steps beyond the budget, while it still misses goals.")
    batch: Count = Field(256, le=2**16, description="The minibatch of q.")
    guidance: float = Field(5, ge=0, description="Reward shaping: the training reward for a metre gained on a route.")
    entropy: float = Field(0.05, ge=0, description="Weight of the entropy bonus at first; it falls to 0.")


class Pipeline(Pretraining):
    """Pretrain skills, then train a controller on them. Registers NAME and NAME-controller."""

    task: str | None = Field(None, description=ABOUT_TASK)
    task_kwargs: Arguments | None = Field(None, description="Its arguments; by default env_kwargs, if it is env.")
    goals: Goals | None = ControllerTraining.model_fields["goals"]  # type: ignore[assignment]
    horizon: Count | None = Field(None, description="Environment steps that the controller runs a skill for.")
    skill_columns: Columns = ControllerTraining.model_fields["skill_columns"]  # type: ignore[assignment]


class Checking(Pretraining):
    """Try an environment for a few seconds: what pretrain would do with it, how fast, and what may go wrong."""


class RobotModel(Options):
    """The arguments of wurl/Robot-v0."""

    xml_file: Annotated[str, BeforeValidator(str)] = Field(description="The MJCF model.")
    frame_skip: Count | None = Field(None, description="MuJoCo steps for each action; by default 0.04 s of them.")
    root: int | str | None = Field(
        None, description="The body that travels; by default the base of the most actuated tree."
    )
    keyframe: int | str | None = Field(
        None, description="Name or number of the start, or -1 for none; by default home, stand or the first."
    )
    min_height: float | None = Field(None, description="A root below this has fallen; by default 45% of standing.")
    max_tilt: float | None = Field(None, gt=0, le=180, description="So has one tilted by more degrees; by default 60.")
    reset_noise: float = Field(0.05, ge=0, description="Largest change to each hinge and each velocity at the start.")
    activations: bool = Field(True, description="Observe the actuators' activations, after qpos and qvel.")


class Route(Options):
    """The arguments of wurl/Navigation-v0."""

    env: str = Field("wurl/FreeRun-v0", description="The body: any environment that has a position.")
    env_kwargs: Arguments = Field({}, description="Its arguments.")
    position: Position | None = Field(None, description=ABOUT_POSITION)
    goals: Goals = Field(3, description="Points to visit in order, or a number of them to draw for each episode.")
    radius: float = Field(1, gt=0, description="How near counts as there.")
    reach: float = Field(4, gt=0, description="A drawn goal is between half this and this far from the one before.")
    step_reward: float = Field(0, description="The reward for each step, beside 50 for a goal.")


class Showing(Options):
    """Print what a version or a file is, with its scores and its skills."""

    reference: str = Field(description="NAME, NAME/3, NAME@alias or an exported file.")


class Evaluating(Promoting, Elsewhere, Showing):
    """Score a library, a controller or a policy on fresh episodes."""

    seed: int = Field(0, ge=0, lt=HELD_OUT, description="Seed of the episodes.")
    episodes: int | None = Field(None, ge=3, le=1000, description="Episodes for the scores, or for each skill's.")
    features: Features | None = Field(None, description="Where distance is measured, in place of the stored choice.")


def body_for_controller(library: Any, controller: dict[str, Any]) -> dict[str, Any]:
    """Where one command trains both, the user has named the environment for the controller too."""
    runs_it = not controller.get("task") or controller.get("goals") is not None
    return {"env": library.env, "env_kwargs": library.env_kwargs} if runs_it else {}


def named_modules(env: str, kwargs: dict[str, Any]) -> set[str]:
    """The modules that making this environment would import."""
    route = Route.parse(kwargs) if env == NAVIGATION else None
    inner = named_modules(route.env, route.env_kwargs) if route else set()
    return inner | ({env.partition(":")[0]} if ":" in env else set())


def with_model_file(env: str, kwargs: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """The arguments with any MuJoCo model's file replaced, also in a route's body."""
    if env == NAVIGATION:
        route = Route.parse(kwargs)
        inner = with_model_file(route.env, route.env_kwargs, change)
        return kwargs if inner == route.env_kwargs else kwargs | {"env": route.env, "env_kwargs": inner}
    if "xml_file" not in kwargs:
        return kwargs
    return kwargs | {"xml_file": change(str(kwargs["xml_file"]))} if env == ROBOT or is_stock_mujoco(env) else kwargs
