"""The options of the commands that train nothing."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from wurl.skills.config.guided import Source
from wurl.skills.config.options import EXPERIMENT, Elsewhere, Showing
from wurl.skills.config.parsing import Alias, Count, Name, Options


def _ending_in(*suffixes: str) -> AfterValidator:
    def check(value: str) -> str:
        if not value.lower().endswith(suffixes):
            raise ValueError(f"must end in {' or '.join(suffixes)}")
        return value

    return AfterValidator(check)


def _point(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip("()[]").split(",")
    return [value] if isinstance(value, int | float) else value


class Exporting(Showing):
    """Write a library, one skill, or a controller with its skills as one ONNX file."""

    output: Annotated[str, _ending_in(".onnx")] = Field(description="The file to write, ending in .onnx.")
    skill: int | None = Field(None, ge=0, description="Export this skill alone.")
    steerable: bool = Field(False, description="Export the network behind the skills, which takes any command.")
    with_environment: bool = Field(
        False, description="Also hold env_kwargs, the training options and any robot model, which may be private."
    )


class Importing(Options):
    """Register an exported file in this store."""

    file: Annotated[str, _ending_in(".onnx")] = Field(description="A file that `wurl export` wrote.")
    name: Name | None = Field(None, description="Name to register under; by default the file's.")
    experiment: str = Field(EXPERIMENT, min_length=1, max_length=250, description="The MLflow experiment.")


class Aliasing(Showing):
    """Name a version NAME@ALIAS, moving that alias from any other."""

    alias: Alias = Field(description="Such as champion.")
    remove: bool = Field(False, description="Take the alias away instead.")


class Finding(Elsewhere, Showing):
    """Rank a library's skills by where they go, or by how like a trajectory they are."""

    toward: Annotated[tuple[float, ...] | None, BeforeValidator(_point)] = Field(
        None, description="A point X,Y from the start. The skill that passes nearest comes first."
    )
    like: Source | None = Field(None, description="A .csv or .npz file of observations, or of positions x and y.")


class Reporting(Elsewhere, Showing):
    """Write one self-contained HTML page about a version, and log it in MLflow."""

    output: Annotated[Source, _ending_in(".html", ".htm")] | None = Field(None, description="By default NAME-3.html.")
    clips: bool = Field(True, description="Whether to render a video of each skill.")


class Playing(Elsewhere, Showing):
    """Show skills, a controller or a policy in a window, or write a video."""

    skill: int | None = Field(None, ge=0, description="The skill to show; by default each in turn.")
    output: Annotated[Source, _ending_in(".gif", ".webp", ".mp4")] | None = Field(None, description="A video to write.")
    steps: Count | None = Field(None, le=10_000, description="Steps to show of each; by default an episode.")


class Listing(Options):
    """List the registered versions."""


class Serving(Options):
    """Start the Prefect server, a worker, the deployments and the MLflow UI, until Ctrl-C."""

    port: int = Field(4200, ge=1, lt=2**16, description="Port of the Prefect server.")
    mlflow_port: int = Field(5000, ge=1, lt=2**16, description="Port of the MLflow UI.")


class Deploying(Options):
    """Publish the deployments to the Prefect server of your profile."""

    pool: str = Field(min_length=1, description="The work pool whose workers will run them.")
