"""Which skills go nowhere. This imports no torch, since opening a file needs it."""

from typing import Any

STANDING = 0.1  # of the distance that the farthest skill goes


def without_idle_headings(cards: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The way in which a standing skill happens to drift is no heading."""
    distances = [card.get("distance") or 0 for card in cards]
    farthest = max(distances, default=0)
    return [
        card | {"heading": None} if distance <= STANDING * farthest and "heading" in card else card
        for card, distance in zip(cards, distances, strict=True)
    ]
