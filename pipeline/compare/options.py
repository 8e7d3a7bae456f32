"""The options of `wurl compare`, and the cells that they stand for."""

import re
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import BeforeValidator, Field

from wurl.errors import WurlError
from wurl.skills.config import guided_presets as guided
from wurl.skills.config import presets
from wurl.skills.config.guided import Exploring, Guided, Imitating, Source, TrustRegionTraining
from wurl.skills.config.options import Method, Pretraining, Running, Training, body_for_goals
from wurl.skills.config.parsing import Arguments, Columns, Count, Features, Skills

METHODS: dict[str, tuple[type[Training], dict[str, Any]]] = {
    **{method: (Pretraining, {"method": method}) for method in get_args(Method)},
    "es": (Exploring, {}),
    "plain-es": (Exploring, {"regulariser": "none"}),
    **{f"{name}-es": (Exploring, {"regulariser": name}) for name in ("nsr", "kl", "js", "hellinger", "tv")},
    "trpo": (TrustRegionTraining, {}),
    "kl-trpo": (TrustRegionTraining, {"region": "kl"}),
    "noisy-trpo": (TrustRegionTraining, {"region": "kl", "weight_noise": 0.017}),
    "imitate": (Imitating, {}),
}
MOST_CELLS = 10_000
OF_THE_TABLE = {"env", "env_kwargs", "seed", "steps", "minutes", "name", "experiment", "alias", "require", "scored_on"}


def _methods(value: Any) -> Any:
    """A comma before a digit is within a list of columns."""
    return re.split(r"\s*,\s*(?=[A-Za-z])|\s+", value.strip(" ,")) if isinstance(value, str) else value


class Comparing(Running):
    """Train several methods on several seeds at an equal budget, and compare them in one table."""

    env: str = Pretraining.model_fields["env"]  # type: ignore[assignment]
    env_kwargs: Arguments = Field({}, description="Arguments of the environment, as a JSON object.")
    methods: Annotated[tuple[str, ...], BeforeValidator(_methods)] = Field(
        ("apwd", "diayn-i", "dads-i", "metra"),
        min_length=1,
        description=f"Any of {', '.join(METHODS)}; each may have options, as in apwd:features=learned:learner=sac.",
    )
    seed: int = Field(0, ge=0, lt=2**31, description="The first seed.")
    seeds: Count = Field(3, le=1000, description="Number of seeds.")
    skills: Skills | None = Field(None, description="Number of skills of each library.")
    features: Features | None = Field(None, description="Where distance is measured, and every library is scored.")
    ignore: Columns | None = Field(None, description="Observation columns that the policies cannot see.")
    device: str | None = Field(None, description="auto, cpu, cuda or cuda:N.")
    options: Arguments = Field({}, description="More options, as a JSON object, for each method that takes them.")
    controller: bool = Field(False, description="Go on to train a controller on each library.")
    task: str | None = Field(None, description="The controller's task, if not the environment's navigation.")
    controller_options: Arguments = Field({}, description="Options of train-controller, such as its budget, as JSON.")
    workers: Count | None = Field(None, description="Local processes, which share the cores; by default one a core.")
    cluster: str | None = Field(None, description="Address of a Dask scheduler to run the cells on instead.")
    output: Source | None = Field(None, description="Folder for the table and the plots; by default NAME.")

    @property
    def title(self) -> str:
        return self.name or f"{presets.default_name(self.env, self.env_kwargs)}-comparison"


class Cell(NamedTuple):
    method: str
    options: Training
    controller: dict[str, Any] | None  # its options, less the library


def cells(given: Comparing) -> list[Cell]:
    """Every seed of one method comes after the same seed of the others, so that a part of the table is already fair."""
    if given.require or given.alias:
        raise WurlError("compare takes no require or alias; use `wurl evaluate` on the version that you choose")
    methods = list(dict.fromkeys(given.methods))
    if len(methods) * given.seeds > MOST_CELLS:
        raise WurlError(f"{len(methods)} methods and {given.seeds} seeds make more than {MOST_CELLS} cells")
    rows = {method: _row(given, method) for method in methods}
    known = {name for row in rows.values() for name in type(row).model_fields}
    for name in set(given.options) - known:
        raise WurlError(f"options: none of these methods has an option {name!r}")
    counts = {getattr(_resolved(row), "skills", None) for method, row in rows.items() if "skills=" not in method}
    if len(counts - {None}) > 1:
        raise WurlError("tf1 and tf2 learn just two skills; add --skills 2, so that every method does")
    budget = {"minutes": given.minutes, "steps": given.steps}
    if not any(budget.values()):
        budget["steps"] = max(_resolved(row).steps or 0 for row in rows.values())
    controller = given.controller_options | given.model_dump(
        include={"task", "experiment", "resume"}, exclude_none=True
    )
    controller |= body_for_goals(given, controller)
    wanted = given.controller or given.task or given.controller_options
    return [
        Cell(
            method,
            row.parse(row.given() | budget | {"seed": seed}),
            controller | {"seed": seed} if wanted and isinstance(row, Pretraining) else None,
        )
        for seed in range(given.seed, given.seed + given.seeds)
        for method, row in rows.items()
    ]


def _row(given: Comparing, method: str) -> Training:
    base, *parts = re.split(r":(?=[\w-]+=)", method)
    if base.lower() not in METHODS:
        raise WurlError(f"methods: there is no {base!r}; there are {', '.join(METHODS)}")
    model, own = METHODS[base.lower()]
    own = own | {name.replace("-", "_"): value for name, _, value in (part.partition("=") for part in parts)}
    for name in OF_THE_TABLE & {*own, *given.options}:
        raise WurlError(f"{name} must be the same for every method, so it is an option of compare itself")
    shared = given.model_dump(mode="json", exclude={"seed", "steps", "minutes"}, exclude_none=True) | given.options
    shared = {name: value for name, value in shared.items() if name in model.model_fields}
    if model is Pretraining:  # one yardstick, whatever each method trains on
        raw = None if given.features in ("learned", "standardised") else given.features
        same = {name: shared.get(name) for name in ("env", "env_kwargs", "frame")}
        common = presets.with_preset(Pretraining.parse(same | {"features": raw}))
        shared |= {"scored_on": common.features}
    label = re.sub(r"[^\w.]+", "-", method.lower()).strip("-")
    try:
        row = model.parse(shared | own | {"name": f"{given.title[:40]}-{label}"[:88]})
        _resolved(row)
    except WurlError as error:
        raise WurlError(f"{method}: {error}") from error
    return row


def _resolved(row: Training) -> Training:
    assert isinstance(row, Pretraining | Guided)
    return presets.with_preset(row) if isinstance(row, Pretraining) else guided.with_preset(row)
