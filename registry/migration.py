"""What the metadata of older formats leaves unsaid."""

from contextlib import suppress
from typing import Any

from wurl.registry.text import as_dict
from wurl.skills.evaluation.standing import without_idle_headings

NOT_JUDGED = {"verdict": "not judged", "verdict_reason": "it was stored without a verdict; wurl evaluate gives one"}


def upgraded(metadata: dict[str, Any]) -> dict[str, Any]:
    if metadata["format_version"] < 3 and metadata["kind"] == "library":
        with suppress(AttributeError, TypeError):  # damage is reported where the cards are used
            metadata = metadata | {"skills": without_idle_headings(metadata["skills"])}
    if "places" in metadata:  # a steerable network of format 2
        return metadata | {"candidates": metadata["places"], "compass": [], "turning": 0}
    if metadata["format_version"] > 1:
        return metadata
    added = {"trained_by": "0.1.0"} | NOT_JUDGED
    training = as_dict(metadata.get("training"))
    if training.get("sharing") == "gait":  # that release called them all apwd
        planar = "y" in metadata["axes"]
        layout = "apwd_on_fixed_headings" if planar else "speed_tracking"
        added["method"] = "direction_tracking" if training.get("frame") == "body" else layout
    elif training.get("features") == "learned" and metadata["method"] != "metra":
        added["method"] = f"metra+{metadata['method']}"
    return metadata | added
