"""The cells that the options of `wurl compare` stand for."""

import re

from wurl.errors import WurlError
from wurl.pipeline.compare.options import POLICY_METHODS, Cell, Comparing
from wurl.skills.config.findings import Survey
from wurl.skills.config.guided import Guided
from wurl.skills.config.methods import METHODS
from wurl.skills.config.options import Pretraining, Training, body_for_controller
from wurl.skills.config.resolve import resolve_library, resolve_policy

MOST_CELLS = 10_000
OF_THE_TABLE = {"env", "env_kwargs", "seed", "steps", "minutes", "name", "experiment", "alias", "require", "scored_on"}


def title_of(given: Comparing, survey: Survey) -> str:
    return given.name or f"{survey.name}-comparison"


def cells(given: Comparing, survey: Survey) -> list[Cell]:
    """Every seed of one method comes after the same seed of the others, so that a part of the table is already fair."""
    if given.require or given.alias:
        raise WurlError("compare takes no require or alias; use `wurl evaluate` on the version that you choose")
    methods = list(dict.fromkeys(given.methods))
    if len(methods) * given.seeds > MOST_CELLS:
        raise WurlError(f"{len(methods)} methods and {given.seeds} seeds make more than {MOST_CELLS} cells")
    rows = {method: _row(given, method, survey) for method in methods}
    known = {name for row in rows.values() for name in type(row).model_fields}
    for name in set(given.options) - known:
        raise WurlError(f"options: none of these methods has an option {name!r}")
    configs = {method: _resolved(row, survey) for method, row in rows.items()}
    counts = {getattr(config, "skills", None) for method, config in configs.items() if "skills=" not in method}
    if len(counts - {None}) > 1:
        raise WurlError("tf1 and tf2 learn just two skills; add --skills 2, so that every method does")
    budget = {"minutes": given.minutes, "steps": given.steps}
    if not any(budget.values()):
        budget["steps"] = max(config.steps or 0 for config in configs.values())
    shared = given.model_dump(include={"task", "experiment", "resume"}, exclude_none=True)
    controller = given.controller_options | shared
    controller |= body_for_controller(given, controller)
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


def _row(given: Comparing, method: str, survey: Survey) -> Training:
    base, *parts = re.split(r":(?=[\w-]+=)", method)
    known = {name: (Pretraining, {"method": name}) for name in METHODS} | POLICY_METHODS
    if base.lower() not in known:
        raise WurlError(f"methods: there is no {base!r}; there are {', '.join(known)}")
    model, own = known[base.lower()]
    own = own | {name.replace("-", "_"): value for name, _, value in (part.partition("=") for part in parts)}
    for name in OF_THE_TABLE & {*own, *given.options}:
        raise WurlError(f"{name} must be the same for every method, so it is an option of compare itself")
    shared = given.model_dump(mode="json", exclude={"seed", "steps", "minutes"}, exclude_none=True) | given.options
    shared = {name: value for name, value in shared.items() if name in model.model_fields}
    if model is Pretraining:  # one yardstick, whatever each method trains on
        raw = None if given.features in ("learned", "standardised") else given.features
        same = {name: shared.get(name) for name in ("env", "env_kwargs", "frame")}
        common = resolve_library(Pretraining.parse(same | {"features": raw}), survey)
        shared |= {"scored_on": common.features}
    label = re.sub(r"[^\w.]+", "-", method.lower()).strip("-")
    try:
        row = model.parse(shared | own | {"name": f"{title_of(given, survey)[:40]}-{label}"[:88]})
        _resolved(row, survey)
    except WurlError as error:
        raise WurlError(f"{method}: {error}") from error
    return row


def _resolved(row: Training, survey: Survey) -> Training:
    assert isinstance(row, Pretraining | Guided)
    return resolve_library(row, survey) if isinstance(row, Pretraining) else resolve_policy(row, survey)
