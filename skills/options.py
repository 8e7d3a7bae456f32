"""Options, each declared once. Flags, flow parameters and docs/options.md are made from these models."""

import json
import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from wurl.errors import WurlError


def _number(value: Any) -> Any:
    """Let 2e6 stand for a whole number."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d+", value) else value


def _numbers(value: Any) -> Any:
    """Let '0,1,5-7', 'none' and a lone number stand for lists."""
    if isinstance(value, int):
        return [value]
    if not isinstance(value, str):
        return value
    parts = [] if value == "none" else value.strip("[]").replace(",", " ").split()
    spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", part) for part in parts]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0) for span in spans]
    if not all(ranges):
        raise ValueError("must be whole numbers or ranges, such as 0,1,5-7")
    return [number for numbers in ranges for number in numbers]


def _features(value: Any) -> Any:
    if value in ("position", "observation"):
        return value
    try:
        columns = _numbers(value)
    except ValueError:
        columns = None
    if not (columns and isinstance(columns, list | tuple) and all(isinstance(c, int) and c >= 0 for c in columns)):
        raise ValueError("must be 'position', 'observation' or columns such as 0,1")
    return columns


def _json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _name(value: str) -> str:
    value = unicodedata.normalize("NFC", value.strip())
    if not re.fullmatch(r"\w[\w.-]{0,99}", value) or value.lower().endswith(".onnx"):
        raise ValueError("must be 1 to 100 letters, digits, '_', '-' or '.', not ending in .onnx")
    return value


def _onnx_file(value: str) -> str:
    if not value.lower().endswith(".onnx"):
        raise ValueError("must end in .onnx")
    return value


# The options that most runs need. The rest tune the learning, and help lists them apart.
EVERYDAY = {"env", "env_kwargs", "skills", "per_stage", "features", "ignore", "method", "learner", "device"}
EVERYDAY |= {"library", "task", "task_kwargs", "horizon", "name", "seed", "steps", "minutes"}
EVERYDAY |= {"embedding", "estimator", "regulariser", "region", "demos", "skill", "demo_episodes", "task_weight"}

HELD_OUT = 2**32  # seeds stay below this and evaluation adds it, so its episodes are never ones that training saw

Count = Annotated[int, BeforeValidator(_number), Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Columns = Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(_numbers)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], BeforeValidator(_numbers)]
Features = Annotated[Literal["position", "observation"] | tuple[int, ...], BeforeValidator(_features)]
Arguments = Annotated[dict[str, Any], BeforeValidator(_json)]
Name = Annotated[str, AfterValidator(_name)]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Validate what a user gave. None means not given."""
        try:
            return cls(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            raise WurlError("; ".join(map(_explain, error.errors()))) from None

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


def _explain(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        return message
    option = problem["loc"][0]
    return {
        "extra_forbidden": f"there is no option {option!r}",
        "missing": f"{option} is required",
    }.get(problem["type"], f"{option}: {message} (got {problem['input']!r})")


class Training(Options):
    """What every command that trains takes."""

    name: Name | None = Field(None, description="Name to register under. By default it comes from the environment.")
    seed: int = Field(0, ge=0, lt=HELD_OUT, description="Seed of all randomness.")
    steps: Count | None = Field(None, description="Budget in environment steps, for the whole run.")
    minutes: float | None = Field(None, gt=0, description="Budget in minutes of training, in place of steps.")
    simulations: Count = Field(32, le=2**16, description="Simulations stepped together.")
    hidden: Widths = Field((64, 64), description="Widths of the hidden layers, or none.")
    learning_rate: float = Field(2e-3, gt=0, description="Adam's first step size, which then falls linearly.")
    draft: Share = Field(0, description="Leading share of training that runs a built-in body on a faster integrator.")

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.minutes:
            raise ValueError("give steps or minutes, not both")
        return self


class OnPolicy(Training):
    """What PPO and TRPO take."""

    rollout_steps: Count = Field(200, le=2**12, description="Steps of each simulation between updates.")
    epochs: Count = Field(4, description="Adam's passes over each rollout.")
    minibatches: Count = Field(4, description="Gradient steps in each pass.")
    discount: float = Field(0.97, gt=0, lt=1, description="Discount for each environment step.")
    gae_lambda: Share = Field(0.9, description="How far advantages rely on later rewards rather than on the critic.")


class Pretraining(OnPolicy):
    """Learn a library of skills with no task reward, evaluate it and register it."""

    env: str = Field("wurl/FreeRun-v0", description="Gymnasium id, or module:Id for one that a module registers.")
    env_kwargs: Arguments = Field({}, description="Arguments of the environment, as a JSON object.")
    skills: int = Field(10, ge=2, le=1000, description="Number of skills.")
    per_stage: Count = Field(1, description="Skills trained together in each stage.")
    features: Features = Field("observation", description="Where distance is measured: position, observation or 0,1.")
    ignore: Columns = Field((), description="Observation columns that the skills cannot see, such as 0,1 or none.")
    method: Literal["apwd"] = Field("apwd", description="The intrinsic reward.")
    learner: Literal["ppo"] = Field("ppo", description="The reinforcement learning algorithm.")
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N.")
    episode_steps: Count = Field(200, description="Length of an episode, unless the environment ends it sooner.")
    reward: Literal["margin", "drift", "credit"] = Field(
        "margin", description="How APWD pays a step; see docs/method.md. 'credit' is the paper's."
    )
    neighbours: Count = Field(3, description="Nearest other skills that a skill moves away from.")
    sharpness: float = Field(6, ge=0, description="A neighbour's weight is its distance to the power of minus this.")
    projections: Count = Field(8, le=1024, description="Random directions for each APWD estimate.")
    centre: bool = Field(False, description="Subtract a skill's mean reward, so that staying alive earns nothing.")
    sharing: Literal["none", "weights", "gait"] = Field(
        "none", description="What skills share: nothing, all but biases, or one gait at spaced headings or speeds."
    )
    audition: Share = Field(0.3, description="Share of a stage spent finding random policies to start from.")
    first_noise: float = Field(0.4, gt=0, description="Exploration noise at first, in half action ranges.")
    last_noise: float = Field(0.1, gt=0, description="Exploration noise at the end.")
    noise_memory: float = Field(0, ge=0, lt=1, description="Correlation of that noise from one step to the next.")
    fall_penalty: float = Field(10, ge=0, description="Cost of falling or terminating, in steps of typical reward.")
    caution: float = Field(0, ge=0, description="Cost of each step on the brink of a fall, in the same unit.")
    switch_rate: Share = Field(0, description="Chance each step that a skill takes over a body from another.")


class ControllerTraining(OnPolicy):
    """Train a meta-PPO controller on a library's skills, and register it."""

    library: str = Field(description="The skills: NAME, NAME/3, NAME@alias or an exported file.")
    task: str | None = Field(None, description="Gymnasium id of the task. By default, the library's navigation task.")
    task_kwargs: Arguments = Field({}, description="Arguments of the task, as a JSON object.")
    horizon: Count = Field(20, description="Environment steps that a chosen skill runs for.")
    ignore: Columns = Field((), description="Columns of the task's observation that the controller cannot see.")
    guidance: float = Field(5, ge=0, description="Training reward for each metre gained on a navigation route.")
    entropy: float = Field(0.05, ge=0, description="Weight of the entropy bonus at first; it falls to 0.")


class Pipeline(Pretraining):
    """Pretrain skills, then train a controller on them. Registers NAME and NAME-controller."""

    task: str | None = Field(None, description="Gymnasium id of the task. By default, the environment's navigation.")
    task_kwargs: Arguments | None = Field(None, description="Its arguments; by default env_kwargs, if it is env.")


class Showing(Options):
    """Print what a version or a file is, with its scores and its skills."""

    reference: str = Field(description="NAME, NAME/3, NAME@alias or an exported file.")


class Evaluating(Showing):
    """Score a library, a controller or a policy on fresh episodes."""

    seed: int = Field(0, ge=0, lt=HELD_OUT, description="Seed of the episodes.")
    episodes: int | None = Field(None, ge=3, le=1000, description="Episodes of each skill, in place of 10.")
    env: str | None = Field(None, description="Environment to use in place of the stored one.")
    env_kwargs: Arguments | None = Field(None, description="Its arguments, in place of the stored ones.")
    features: Features | None = Field(None, description="Where distance is measured, in place of the stored choice.")


class Exporting(Showing):
    """Write a library, one skill, or a controller with its skills as one ONNX file."""

    output: Annotated[str, AfterValidator(_onnx_file)] = Field(description="The file to write, ending in .onnx.")
    skill: int | None = Field(None, ge=0, description="Export this skill alone.")


class Listing(Options):
    """List the registered versions."""


class Serving(Options):
    """Start the Prefect server, a worker, the deployments and the MLflow UI, until Ctrl-C."""

    port: int = Field(4200, ge=1, lt=2**16, description="Port of the Prefect server.")
    mlflow_port: int = Field(5000, ge=1, lt=2**16, description="Port of the MLflow UI.")


def spelled(value: Any) -> str:
    """A value as a flag takes it."""
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "none"
    return str(value).removesuffix(".0")
