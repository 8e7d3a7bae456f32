"""`wurl find`."""

import os
from typing import Any

import numpy as np

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.commands.options import Finding


def find(reference: str | os.PathLike[str], **options: Any) -> Result:
    """A library's cards, the best match first, each with its `gap` from what was asked for."""
    from wurl.registry.references import load_library

    given = Finding.parse(options | {"reference": os.fspath(reference)})
    if (given.toward is None) == (given.like is None):
        raise WurlError("give either toward X,Y or like FILE")
    library = load_library(given.reference)
    if given.toward is None:
        from wurl.pipeline.commands.similarity import gaps_from_file

        gaps = gaps_from_file(library, given)
    else:
        gaps = _closest_approaches(library.metadata, given.toward)
    cards = [card | {"gap": gap} for card, gap in zip(library.metadata["skills"], gaps, strict=True)]
    return library.summary(given.reference) | {"skills": sorted(cards, key=lambda card: card["gap"])}


def _closest_approaches(metadata: dict[str, Any], point: tuple[float, ...]) -> list[float]:
    axes = [name for name in metadata.get("axes", []) if name in ("x", "y")]
    if not axes:
        raise WurlError("these skills' cards hold no position; use --like with a file of observations")
    if len(point) != len(axes) and point[len(axes) :] != (0,):
        raise WurlError(f"toward needs {','.join(axes).upper()}; got {len(point)} numbers")
    gaps = []
    for card in metadata["skills"]:
        path = np.array(card["path"])[:, : len(axes)]
        offsets = point[: len(axes)] - (path[:-1] - path[0])
        moves = np.diff(path, axis=0)
        along = ((offsets * moves).sum(1) / (np.square(moves).sum(1) + 1e-30)).clip(0, 1)
        gaps.append(float(np.linalg.norm(offsets - along[:, None] * moves, axis=1).min()))
    return gaps
