"""The commands that read and arrange the registry, and move files in and out of it."""

import os
import tempfile
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.commands.options import Aliasing, Exporting, Importing


def write_file(output: str, content: bytes) -> Path:
    """A failed write leaves any old file whole."""
    path = Path(output).expanduser().resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, path.name).write_bytes(content)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise WurlError(f"cannot write {output}: {error.strerror}") from error
    return path


def export(reference: str | os.PathLike[str], output: str | os.PathLike[str], skill: int | None = None) -> Result:
    """Write a library, one of its skills, or a controller with its skills, as one ONNX file."""
    from wurl.registry.references import is_file, load, load_library

    given = Exporting.parse({"reference": os.fspath(reference), "output": os.fspath(output), "skill": skill})
    path = Path(given.output).expanduser().resolve()
    if is_file(given.reference) and path == Path(given.reference).expanduser().resolve():
        raise WurlError(f"output would overwrite {reference}, which is being read")
    if given.skill is None:
        model = load(given.reference)
    else:
        from wurl.registry import bundles

        library = load_library(given.reference)
        if given.skill >= len(library):
            raise WurlError(f"skill must be from 0 to {len(library) - 1}; got {skill}")
        model = bundles.single_skill(library, bundles.skills_of(library), given.skill)
    return model.summary(given.reference) | {"output": str(write_file(given.output, model.content))}


def show(reference: str) -> Result:
    from wurl.registry.references import load

    return load(reference).summary(reference)


def list_versions() -> Result:
    from wurl.registry.store import Store

    return {"versions": Store().versions()}


def alias(reference: str, alias: str, **options: Any) -> Result:
    """Give a version another name, NAME@alias, or take one away."""
    from wurl.registry.store import Store

    given, store = Aliasing.parse(options | {"reference": reference, "alias": alias}), Store()
    version = store.find(given.reference)
    if given.remove:
        version = store.find(f"{version.name}@{given.alias}")
        store.client.delete_registered_model_alias(version.name, given.alias)
    else:
        store.set_alias(f"{version.name}/{version.version}", given.alias)
    return {
        "reference": f"{version.name}/{version.version}",
        "alias": f"{version.name}@{alias}",
        "removed": given.remove,
    }


def import_file(file: str | os.PathLike[str], **options: Any) -> Result:
    """Register an exported file, unchanged, as a new version."""
    from wurl.registry.references import load
    from wurl.registry.store import Store, store_failures

    given = Importing.parse(options | {"file": os.fspath(file)})
    model, store = load(given.file), Store(given.experiment)
    name = Importing.parse(given.given() | {"name": given.name or "-".join(Path(given.file).stem.split())}).name
    assert name
    store.check_name(name, model.kind)
    with store_failures(), store.run(name, {"imported": Path(given.file).name, "sha256": model.sha256}) as run_id:
        store.log(run_id, [(score, value, 0) for score, value in model.metadata["scores"].items()])
        model.origin = store.register(name, run_id, model, lambda folder: None)
    return model.summary(given.file) | {"name": name, "version": model.origin.version, "run_id": run_id}
