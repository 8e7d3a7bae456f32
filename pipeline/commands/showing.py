"""`wurl report` and `wurl play`."""

import os
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.commands.options import Playing, Reporting
from wurl.pipeline.commands.registry import write_file


def report(reference: str | os.PathLike[str], **options: Any) -> Result:
    """Write one self-contained HTML page about a version or a file. A version's is also logged in its MLflow run."""
    from wurl.pipeline.jobs.environments import chosen_env
    from wurl.pipeline.jobs.progress import stderr
    from wurl.pipeline.report import page, video
    from wurl.registry.references import load

    given = Reporting.parse(options | {"reference": os.fspath(reference)})
    model, clips, hint = load(given.reference), [], ""
    if "axes" not in model.metadata:
        raise WurlError(f"{reference} holds no paths to draw; it was exported before wurl stored them")
    if given.clips:
        try:
            clips = video.clips(model, *chosen_env(model, given.reference, given.env, given.env_kwargs))
        except WurlError as error:
            if given.env or given.env_kwargs is not None:
                chosen_env(model, given.reference, given.env, given.env_kwargs)  # a wrong one is an error
            stderr.print(hint := f"No clips: {error}")
    title = str(model.origin or Path(given.reference).stem)
    html = page.render(model, title, clips, hint)
    path = write_file(given.output or f"{title.replace('/', '-')}.html", html.encode())
    if model.origin:
        from wurl.registry.store import Store, store_failures

        with store_failures():
            store = Store()
            store.client.log_text(store.run_of(str(model.origin)), html, "report.html")
    return model.summary(given.reference) | {"output": str(path), "clips": len(clips)}


def play(reference: str | os.PathLike[str], **options: Any) -> Result:
    """Show skills, a controller or a policy in a window, or write a video to `output`."""
    from wurl.pipeline.jobs.environments import chosen_env
    from wurl.pipeline.report import video
    from wurl.registry.references import load

    given = Playing.parse(options | {"reference": os.fspath(reference)})
    model = load(given.reference)
    if given.skill is not None and (model.kind != "library" or given.skill >= len(model)):
        raise WurlError(f"{reference} has no skill {given.skill} to pick")
    env = chosen_env(model, given.reference, given.env, given.env_kwargs)
    skills = None if given.skill is None else [given.skill]
    if not given.output:
        video.show(model, *env, skills, given.steps)
        return model.summary(given.reference)
    content = video.video(model, *env, skills, given.steps, Path(given.output).suffix.lower())
    return model.summary(given.reference) | {"output": str(write_file(given.output, content))}
