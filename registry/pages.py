"""The Markdown that tells a visitor to the registry what a version is and how to load it."""

import json
import shlex
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from wurl.registry.descriptions import describe
from wurl.registry.text import as_dict, as_list, plain, printable, shown

if TYPE_CHECKING:
    from wurl.registry.runtime import Model

TASK_SCORES = {
    "return": "Mean return",
    "return_std": "Its standard deviation",
    "episode_steps": "Mean steps in an episode",
    "success_rate": "Share of episodes that succeed",
    "goals_reached": "Share of the goals reached",
}
SCORES = {
    "nearest_wd": "Wasserstein distance to the nearest skill, averaged",
    "closest_pair_wd": "Wasserstein distance of the closest pair",
    "all_pairs_wd": "Wasserstein distance over all pairs",
    "dsr": "Share of held-out states whose skill a classifier names (DSR)",
    "coverage": "1 x 1 cells visited",
    "fall_rate": "Share of episodes that fall",
    "chaining_fall_rate": "Share of episodes that fall while skills switch at random",
} | TASK_SCORES
LOWER_IS_BETTER = {"fall_rate", "chaining_fall_rate"}
NEITHER = {"return_std", "episode_steps"}
NEWEST = "Newest: "
USUAL_SERVER = "http://127.0.0.1:5000"
LONGEST_PAGE = 5000  # in any database but SQLite
FILES = {
    "config.json": "every option",
    "skills/": "each skill alone",
    "samples.npz": "states",
    "robot.zip": "the robot",
}
TAGGED = "kind", "env", "library", "parent", "method", "format_version", "verdict", "verdict_reason"
LONGEST_TAG = 5000  # MLflow refuses much more
NAMED_TWINS = 20


class Place(NamedTuple):
    """Where a version's files are. An address is empty for a database, whose page is on the same server as its run."""

    experiment_id: str = ""
    run_id: str = ""
    files: tuple[str, ...] = ()  # the names of the run's artifacts, and of those beside model.onnx
    runs: str = ""
    registry: str = ""

    def download(self, path: str) -> str:
        return f"{self.runs}/get-artifact?run_uuid={self.run_id}&path={path}".lstrip("/")

    def view(self, path: str) -> str:
        return f"{self.runs}/#/experiments/{self.experiment_id}/runs/{self.run_id}/artifacts/{path}".lstrip("/")


class Usage(NamedTuple):
    call: str
    more_inputs: str
    more_outputs: str
    more_arguments: str


USAGE = {
    "library": Usage(
        "action = model.act(observation, skill=0)", " and `skill` int64 [batch]", "", ', "skill": np.int64([0])'
    ),
    "controller": Usage(
        "action, state = model.act(observation)  # pass state back in at the next step",
        " and `state` int64 [batch, 2] (zeros as an episode starts)",
        " and `next_state`",
        ', "state": np.int64([[0, 0]])',
    ),
    "policy": Usage("action = model.act(observation)", "", "", ""),
}


class Score(NamedTuple):
    """As text."""

    name: str
    value: str
    constant_actions: str
    meaning: str

    @property
    def better(self) -> str:
        """Which way is good, if either is."""
        return "lower" if self.name in LOWER_IS_BETTER else "higher" * (self.name in SCORES.keys() - NEITHER)


def scores(metadata: dict[str, Any], form: str) -> list[Score]:
    constant = as_dict(metadata.get("constant_actions"))
    return [
        Score(name, shown(value, form), shown(constant.get(name), form), SCORES.get(name, name))
        for name, value in as_dict(metadata.get("scores")).items()
    ]


def cards(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    return [as_dict(card) for card in as_list(metadata.get("skills"))]


def verdict(metadata: dict[str, Any]) -> str:
    """With its reason; or nothing for a single skill."""
    return "; ".join(str(metadata[key]) for key in ("verdict", "verdict_reason") if metadata.get(key))


def notes(metadata: dict[str, Any]) -> list[str]:
    """The verdict and whatever else a version has to say, as sentences."""
    found = {
        "Verdict": verdict(metadata),
        "Twins, which behave alike from the same starts": _twin_pairs(metadata),
        "No more skills were added": metadata.get("stopped"),
        "Paid by": _reward_terms(metadata),
    }
    return [f"{label}: {text}." for label, text in found.items() if text]


def _twin_pairs(metadata: dict[str, Any]) -> str:
    pairs: dict[frozenset[str], str] = {}
    for card in cards(metadata):
        for twin in as_list(card.get("twins")):
            pair = str(card.get("skill")), str(twin)
            pairs.setdefault(frozenset(pair), " and ".join(pair))
    named = list(pairs.values())[:NAMED_TWINS]
    if len(pairs) > NAMED_TWINS:
        named.append(f"and {len(pairs) - NAMED_TWINS} more pairs")
    return ", ".join(named)


def _reward_terms(metadata: dict[str, Any]) -> str:
    return ", ".join(map(str, as_list(metadata.get("reward_terms"))))


def tags(model: "Model") -> dict[str, str]:
    metadata = model.metadata
    found = {key: metadata.get(key) for key in TAGGED}
    found |= {"skills": len(cards(metadata)), "reward_terms": _reward_terms(metadata)}
    for score in scores(metadata, ".5g"):
        if score.name in SCORES:  # any other name might be no valid key, or another tag's
            found |= {score.name: score.value, f"constant_actions_{score.name}": score.constant_actions}
    return {key: printable(tag)[:LONGEST_TAG] for key, tag in found.items() if tag}


def version_address(reference: str) -> str:
    name, _, number = reference.partition("/")
    return f"#/models/{quote(name, safe='')}/versions/{quote(number, safe='')}"


def _title(model: "Model") -> str:
    verdict = model.metadata.get("verdict")
    return plain(model.headline + (f": {verdict}" if verdict else ""))


def overview(model: "Model", origin: str) -> str:
    """For the page of a name."""
    return f"{NEWEST}{_title(model)}.\n\nSee [{plain(origin)}]({version_address(origin)}) for what it does."


def page(model: "Model", origin: str, place: Place = Place()) -> str:  # noqa: B008
    metadata = model.metadata
    # The version list shows the first line as it is, so that line has no markup.
    top = [f"{_title(model)}.", _links(metadata, place), *map(plain, notes(metadata))]
    if "trajectories.png" in place.files:
        top.append(f"![Where it goes]({place.download('trajectories.png')})")
    bottom = ["On fresh episodes of the exported file:", _score_list(metadata), _how_to_load(model, origin, place)]
    room = LONGEST_PAGE - sum(len(part) + 2 for part in top + bottom)
    skills = _skill_list(metadata, room) if model.kind == "library" else ""
    return "\n\n".join(filter(None, [*top, skills, *bottom])) + "\n"


def _links(metadata: dict[str, Any], place: Place) -> str:
    links = [f"[Download the ONNX file]({place.download('model/model.onnx')})"] if place.run_id else []
    links += [f"[The report]({place.view('report.html')})"] * ("report.html" in place.files)
    for label, key in (("Grown from", "parent"), ("On the skills of", "library")):
        if reference := metadata.get(key):
            # An imported file names a version of some other registry.
            here = "config.json" in place.files
            links.append(
                f"[{label} {plain(reference)}]({version_address(reference)})" if here else f"{label} {plain(reference)}"
            )
    return " · ".join(links)


def _score_list(metadata: dict[str, Any]) -> str:
    """MLflow draws a table with no space between its columns."""
    lines = []
    for score in scores(metadata, ".4g"):
        control = score.constant_actions and f"constant actions: {plain(score.constant_actions)}"
        remarks = "; ".join(filter(None, [score.better and f"{score.better} is better", control]))
        lines.append(f"- {plain(score.meaning)}: **{plain(score.value)}**" + f" ({remarks})" * bool(remarks))
    return "\n".join(lines)


def _skill_list(metadata: dict[str, Any], room: int) -> str:
    """As many as fit in so many characters."""
    lines = [f"- **Skill {number}**: {plain(describe(card, metadata))}" for number, card in enumerate(cards(metadata))]
    shown = [
        line for line, used in zip(lines, accumulate(len(line) + 1 for line in lines), strict=True) if used < room - 50
    ]
    return "\n".join(shown + [f"- and {len(lines) - len(shown)} more"] * (len(shown) < len(lines)))


def _how_to_load(model: "Model", origin: str, place: Place) -> str:
    usage = USAGE[model.kind]
    width = int(model.observation_size)
    actions = f"float32 [batch, {model.action_space.shape[0]}]" if model.action_space.shape else "int64 [batch]"
    files = ", ".join(f"{name} ({what})" for name, what in FILES.items() if name in place.files)
    settings = {
        "MLFLOW_TRACKING_URI": place.runs,
        "MLFLOW_REGISTRY_URI": place.registry * (place.registry != place.runs),
    }
    settings = {name: address for name, address in settings.items() if address}
    in_python = "".join(f"os.environ[{_literal(name)}] = {_literal(address)}\n" for name, address in settings.items())
    in_shell = "".join(f"{name}={printable(shlex.quote(address))} " for name, address in settings.items())
    return f"""Inputs: `observation` float32 [batch, {width}]{usage.more_inputs}. Output: `action` {actions}\
{usage.more_outputs}.{f" Beside model.onnx, its run holds {files}." if files else ""}

```python
{"import os\n" * bool(settings)}import numpy as np, wurl
{in_python}model = wurl.load({_literal(origin)})
observation = np.zeros({width}, np.float32)
{usage.call}
```

Without wurl, given {"the packages mlflow and onnxruntime" if settings else "a server for this store"}:

```python
import os, mlflow, numpy as np
{in_python or f'os.environ.setdefault("MLFLOW_TRACKING_URI", "{USUAL_SERVER}")  # wurl up\n'}\
model = mlflow.pyfunc.load_model({_literal(f"models:/{origin}")})
action = model.predict({{"observation": np.zeros((1, {width}), np.float32){usage.more_arguments}}})["action"]
```

For onnxruntime alone:

```sh
{in_shell}{export_command(origin)}
```"""


def _literal(text: str) -> str:
    return printable(json.dumps(text, ensure_ascii=False))


def export_command(reference: str) -> str:
    return printable(shlex.join(["wurl", "export", reference, "--output", f"{reference.partition('/')[0]}.onnx"]))
