"""Moving an alias to a version, if it meets the requirements."""

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.registry.pages import SCORES, TASK_SCORES
from wurl.skills.config.parsing import COMPARISONS, requirements


def check_requirements(require: str | None, kind: str) -> None:
    known = [name for name in SCORES if (name in TASK_SCORES) != (kind == "library")]
    for name, *_ in requirements(require):
        if name not in known:
            raise WurlError(f"require names {name!r}, but the scores of a {kind} are {', '.join(known)}")


def promote(result: Result, require: str | None, alias: str | None) -> Result:
    scores = result["scores"]
    missed = [
        f"{name} is {scores[name]:.5g}, not {sign} {bound:g}" if name in scores else f"it has no {name}"
        for name, sign, bound in requirements(require)
        if name not in scores or not COMPARISONS[sign](scores[name], bound)
    ]
    if missed:
        unmoved = f". {alias} did not move" if alias else ""
        raise WurlError(f"{result['reference']} fails: {'; '.join(missed)}{unmoved}")
    if not alias:
        return result
    from wurl.registry.store import Store

    return result | {"alias": Store().set_alias(result["reference"], alias)}
