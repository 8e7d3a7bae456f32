"""`wurl report` and `wurl play`."""

import os
import tempfile
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.commands.options import Playing, Reporting
from wurl.pipeline.commands.registry import write_file
from wurl.registry.text import printable

CLIP = '<img src="data:image/webp'


def report(reference: str | os.PathLike[str], **options: Any) -> Result:
    """Write one self-contained HTML page about a version or a file. A version's is also logged in its MLflow run."""
    from wurl.pipeline.jobs.environments import chosen_env
    from wurl.pipeline.jobs.progress import stderr
    from wurl.pipeline.report import page, video
    from wurl.registry.references import load_scored

    given = Reporting.parse(options | {"reference": os.fspath(reference)})
    model = load_scored(given.reference)
    clips = []
    if given.clips:
        try:
            clips = video.clips(model, *chosen_env(model, given.reference, given.env, given.env_kwargs))
        except WurlError as error:
            if given.env or given.env_kwargs is not None:
                chosen_env(model, given.reference, given.env, given.env_kwargs)  # a wrong one is an error
            stderr.print(printable(f"No clips: {error}"))  # kept off the page, as it may quote arguments and paths
    title = str(model.origin or Path(given.reference).stem)
    model.metadata.setdefault("env_kwargs", model.metadata.get("navigation", {}))  # a route's body has the walls
    html = page.render(model, title, clips, "No clips: rendering failed." if given.clips and not clips else "")
    path = write_file(given.output or f"{title.replace('/', '-')}.html", html.encode())
    if model.origin:
        _log_report(str(model.origin), html)
    return model.summary(given.reference) | {"output": str(path), "clips": len(clips)}


def _log_report(reference: str, html: str) -> None:
    """A page without clips never replaces one that has them."""
    from wurl.pipeline.report.page import FILE
    from wurl.registry.store import Store, store_failures

    with store_failures(), tempfile.TemporaryDirectory() as folder:
        store = Store()
        run_id = store.run_of(reference)
        if CLIP not in html and FILE in [file.path for file in store.client.list_artifacts(run_id)]:
            logged = Path(store.client.download_artifacts(run_id, FILE, folder))
            if CLIP in logged.read_text("utf-8", "replace"):
                return
        store.client.log_text(run_id, html, FILE)


def play(reference: str | os.PathLike[str], **options: Any) -> Result:
    """Show skills, a controller or a policy in a window, or write a video to `output`."""
    from wurl.pipeline.jobs.environments import chosen_env
    from wurl.pipeline.report import video
    from wurl.registry.references import load_scored

    given = Playing.parse(options | {"reference": os.fspath(reference)})
    model = load_scored(given.reference)
    if given.skill is not None and (model.kind != "library" or given.skill >= len(model)):
        raise WurlError(f"{reference} has no skill {given.skill} to pick")
    env, kwargs = chosen_env(model, given.reference, given.env, given.env_kwargs)
    skills = None if given.skill is None else [given.skill]
    suffix = given.output and Path(given.output).suffix.lower()
    files = video.record(model, env=env, kwargs=kwargs, skills=skills, steps=given.steps, suffix=suffix, short=False)
    written = {"output": str(write_file(given.output, files[0]))} if given.output else {}
    return model.summary(given.reference) | written
