"""The Markdown that tells a visitor to the registry what a version is and how to load it."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wurl.registry.runtime import Model, Origin

SCORES = {
    "nearest_wd": "Wasserstein distance to the nearest skill, averaged",
    "closest_pair_wd": "Wasserstein distance of the closest pair",
    "all_pairs_wd": "Wasserstein distance over all pairs",
    "dsr": "Share of held-out states whose skill a classifier names (DSR)",
    "coverage": "1 x 1 cells visited",
    "fall_rate": "Share of episodes that fall or terminate",
    "chaining_fall_rate": "The same while skills switch at random",
    "return": "Mean return",
    "return_std": "Its standard deviation",
    "episode_steps": "Mean steps in an episode",
}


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


def page(model: "Model", origin: "Origin") -> str:
    metadata, usage = model.metadata, USAGE[model.kind]
    (width,), actions = metadata["observation_space"]["shape"], len(metadata["action_space"]["low"])
    scores = "\n".join(f"- {SCORES[name]}: **{value:.4g}**" for name, value in metadata["scores"].items())
    # The version list shows the first line as it is, so that line has no markup.
    return f"""{_plain(model.headline)}.

On fresh episodes of the exported file:

{scores}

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

For onnxruntime alone: `wurl export {origin} --output {origin.name}.onnx`
"""


def _plain(text: str) -> str:
    return re.sub(r"([\\`*<>\[\]|])", r"\\\1", text)
