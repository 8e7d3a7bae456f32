"""The commands that read and arrange the registry, and move files in and out of it."""

import os
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.commands.options import Aliasing, Exporting, Importing


def write_file(output: str, content: bytes) -> Path:
    """A failed write leaves any old file whole, and one that succeeds keeps who may read it."""
    path = Path(output).expanduser().resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            new = Path(folder, path.name)
            new.write_bytes(content)
            if path.exists():
                _copy_permissions(path, new)
            new.replace(path)
    except OSError as error:
        raise WurlError(f"cannot write {output}: {error.strerror}") from error
    return path


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if sys.platform != "win32":
        with suppress(PermissionError):  # only root may give a file away, so the group goes first
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    new.chmod(status.st_mode)


def export(
    reference: str | os.PathLike[str], output: str | os.PathLike[str], skill: int | None = None, **options: Any
) -> Result:
    """Write a library, one of its skills, or a controller with its skills, as one ONNX file."""
    from wurl.registry import exports
    from wurl.registry.references import is_file, load, load_library

    given = Exporting.parse(options | {"reference": os.fspath(reference), "output": os.fspath(output), "skill": skill})
    path = Path(given.output).expanduser().resolve()
    if is_file(given.reference) and path == Path(given.reference).expanduser().resolve():
        raise WurlError(f"output would overwrite {reference}, which is being read")
    model: Any
    if given.steerable:
        if given.skill is not None or given.with_environment:
            raise WurlError("steerable takes neither skill nor with_environment")
        model = load_library(given.reference).steerable
    elif given.skill is None:
        model = load(given.reference)
    else:
        from wurl.registry import bundles

        library = load_library(given.reference)
        if given.skill >= len(library):
            raise WurlError(f"skill must be from 0 to {len(library) - 1}; got {skill}")
        model = bundles.single_skill(library, bundles.skills_of(library), given.skill)
    model = exports.with_environment(model) if given.with_environment else exports.bare(model)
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

    given = Aliasing.parse(options | {"reference": reference, "alias": alias})
    store = Store()
    version = store.find(given.reference)
    if given.remove:
        version = store.find(f"{version.name}@{given.alias}")
        store.client.delete_registered_model_alias(version.name, given.alias)
    else:
        store.set_alias(f"{version.name}/{version.version}", given.alias)
    exact = f"{version.name}/{version.version}"
    return {"reference": exact, "alias": f"{version.name}@{alias}", "removed": given.remove}


def import_file(file: str | os.PathLike[str], **options: Any) -> Result:
    """Register an exported file as a new version, if it is whole."""
    from wurl.registry import exports
    from wurl.registry.migration import NOT_JUDGED
    from wurl.registry.references import load_scored
    from wurl.registry.store import Store, store_failures
    from wurl.registry.validation import check_whole

    given = Importing.parse(options | {"file": os.fspath(file)})
    found = load_scored(given.file)
    check_whole(found, given.file)
    if "verdict" not in found.metadata:  # as for one skill
        found.metadata |= NOT_JUDGED
    model = exports.bare(found)
    store = Store(given.experiment)
    name = Importing.parse(given.given() | {"name": given.name or "-".join(Path(given.file).stem.split())}).name
    assert name
    store.check_name(name, model.kind)
    with store_failures(), store.run(name, {"imported": Path(given.file).name, "sha256": found.sha256}) as run_id:
        store.log(run_id, [(score, value, 0) for score, value in model.metadata["scores"].items()])
        model.origin = store.register(name, run_id, model, partial(exports.write_private, model))
    return model.summary(given.file) | {"name": name, "version": model.origin.version, "run_id": run_id}
