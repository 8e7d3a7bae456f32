"""The Markdown that tells a visitor to the registry what a version is and how to load it."""

import json
import shlex
from typing import TYPE_CHECKING, Any, NamedTuple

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
TAGGED = "kind", "env", "library", "parent", "method", "format_version", "verdict", "verdict_reason"
LONGEST_TAG = 5000  # MLflow refuses much more
NAMED_TWINS = 20


class Usage(NamedTuple):
    call: str
    more_inputs: str
    more_outputs: str
    more_arguments: str
    files: str


USAGE = {
    "library": Usage(
        "action = model.act(observation, skill=0)",
        " and `skill` int64 [batch]",
        "",
        ', "skill": skills',
        "skills/N.onnx, config.json and samples.npz",
    ),
    "controller": Usage(
        "action, state = model.act(observation, state)",
        " and `state` int64 [batch, 2] (zeros as an episode starts)",
        " and `next_state`",
        ', "state": states',
        "config.json",
    ),
    "policy": Usage("action = model.act(observation)", "", "", "", "config.json"),
}


class Score(NamedTuple):
    """As text."""

    name: str
    value: str
    constant_actions: str
    meaning: str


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


def page(model: "Model", origin: str) -> str:
    metadata = model.metadata
    usage = USAGE[model.kind]
    width = plain(model.observation_size)
    actions = f"float32 [batch, {model.action_space.shape[0]}]" if model.action_space.shape else "int64 [batch]"
    judged = f": {metadata['verdict']}" if metadata.get("verdict") else ""
    remarks = "\n\n".join(map(plain, notes(metadata)))
    # MLflow draws a table with no space between its columns, so the scores are a list.
    listed = "".join(
        f"- {plain(score.meaning)}: **{plain(score.value)}**"
        + (f" (constant actions: {plain(score.constant_actions)})\n" if score.constant_actions else "\n")
        for score in scores(metadata, ".4g")
    )
    # The version list shows the first line as it is, so that line has no markup.
    return f"""{plain(model.headline + judged)}.

{remarks}

On fresh episodes of the exported file:

{listed}
Inputs: `observation` float32 [batch, {width}]{usage.more_inputs}. Output: `action` {actions}\
{usage.more_outputs}. Beside model.onnx, the source run holds {usage.files}.

```python
import wurl
model = wurl.load({_literal(origin)})
{usage.call}

import mlflow  # without wurl; set MLFLOW_TRACKING_URI to this server
model = mlflow.pyfunc.load_model({_literal(f"models:/{origin}")})
actions = model.predict({{"observation": observations{usage.more_arguments}}})["action"]
```

For onnxruntime alone:

```sh
{export_command(origin)}
```
"""


def _literal(text: str) -> str:
    return printable(json.dumps(text, ensure_ascii=False))


def export_command(reference: str) -> str:
    return printable(shlex.join(["wurl", "export", reference, "--output", f"{reference.partition('/')[0]}.onnx"]))
