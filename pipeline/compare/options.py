"""The options of `wurl compare`."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from wurl.skills.config.guided import Exploring, Imitating, Source, TrustRegionTraining
from wurl.skills.config.methods import METHODS
from wurl.skills.config.options import Pretraining, Running, Training
from wurl.skills.config.parsing import Arguments, Columns, Count, Features, Skills

POLICY_METHODS: dict[str, tuple[type[Training], dict[str, Any]]] = {
    "es": (Exploring, {}),
    "plain-es": (Exploring, {"regulariser": "none"}),
    **{f"{name}-es": (Exploring, {"regulariser": name}) for name in ("nsr", "kl", "js", "hellinger", "tv")},
    "trpo": (TrustRegionTraining, {}),
    "kl-trpo": (TrustRegionTraining, {"region": "kl"}),
    "noisy-trpo": (TrustRegionTraining, {"region": "kl", "weight_noise": 0.017}),
    "imitate": (Imitating, {}),
}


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
        description=f"Any of {', '.join([*METHODS, *POLICY_METHODS])}. Options follow colons: apwd:learner=sac.",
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


class Cell(NamedTuple):
    method: str
    options: Training
    controller: dict[str, Any] | None  # its options, less the library
