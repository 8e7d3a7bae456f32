"""The Markdown that tells a visitor to the registry what a version is and how to load it."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from wurl.registry.runtime import Model

TASK_SCORES = {
    "return": "Mean return",
    "return_std": "Its standard deviation",
    "episode_steps": "Mean steps in an episode",
    "goals_reached": "Share of the goals reached",
}
SCORES = {
    "nearest_wd": "Wasserstein distance to the nearest skill, averaged",
    "closest_pair_wd": "Wasserstein distance of the closest pair",
    "all_pairs_wd": "Wasserstein distance over all pairs",
    "dsr": "Share of held-out states whose skill a classifier names (DSR)",
    "coverage": "1 x 1 cells visited",
    "fall_rate": "Share of episodes that fall or terminate",
    "chaining_fall_rate": "The same while skills switch at random",
} | TASK_SCORES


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


def tags(model: "Model") -> dict[str, str]:
    metadata = model.metadata
    found = {key: metadata.get(key) for key in ("kind", "env", "library", "parent", "method", "format_version")}
    found |= {"skills": len(metadata["skills"])} | {name: f"{x:.5g}" for name, x in metadata["scores"].items()}
    return {key: str(tag) for key, tag in found.items() if tag}


def twin_note(cards: list[dict[str, Any]]) -> str:
    pairs = [f"{card['skill']} and {twin}" for card in cards for twin in card.get("twins", []) if twin > card["skill"]]
    more = f", and {len(pairs) - 20} more pairs" if len(pairs) > 20 else ""
    return f"Twins, which are no more different than one skill's own episodes: {', '.join(pairs[:20])}{more}." * bool(
        pairs
    )


def page(model: "Model", origin: str) -> str:
    metadata, usage = model.metadata, USAGE[model.kind]
    (width,), actions = metadata["observation_space"]["shape"], len(metadata["action_space"]["low"])
    scores = "\n".join(
        f"- {plain(SCORES.get(name, name))}: **{value:.4g}**" for name, value in metadata["scores"].items()
    )
    # The version list shows the first line as it is, so that line has no markup.
    return f"""{plain(model.headline)}.

On fresh episodes of the exported file:

{scores}

{twin_note(metadata["skills"])}

Inputs: `observation` float32 [batch, {width}]{usage.more_inputs}. Output: `action` float32 [batch, {actions}]\
{usage.more_outputs}. Beside model.onnx, the source run holds {usage.files}.

```python
import wurl
model = wurl.load("{origin}")
{usage.call}

import mlflow  # without wurl; set MLFLOW_TRACKING_URI to this server
model = mlflow.pyfunc.load_model("models:/{origin}")
actions = model.predict({{"observation": observations{usage.more_arguments}}})["action"]
```

For onnxruntime alone: `wurl export {origin} --output {origin.partition("/")[0]}.onnx`
"""


def plain(text: str) -> str:
    return re.sub(r"([\\`*_~&<>\[\]|])", r"\\\1", " ".join(text.split()))
