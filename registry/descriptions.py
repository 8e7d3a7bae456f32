"""What a skill does, in plain words, from its card. A file's metadata may hold anything, so these never fail."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from wurl.registry.text import as_dict, as_list
from wurl.skills.evaluation.standing import STANDING

COMPASS = "+x", "+x +y", "+y", "-x +y", "-x", "-x -y", "-y", "+x -y"
WAYS = "forward", "sideways"
STILL = 0.05  # of a path's extent, within which it stays for its last quarter
NOTABLE = 0.25  # of the largest part of a motion


class Units(NamedTuple):
    length: str
    speed: str

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> "Units":
        """Only a MuJoCo model says that its lengths are metres."""
        names = as_list(as_dict(metadata.get("observation_space")).get("names"))
        length = "m" if any(str(name).startswith("qpos.") for name in names) else "units"
        return cls(length, f"{length}/{'s' if metadata.get('control_period') else 'step'}")


def describe(card: dict[str, Any], metadata: dict[str, Any]) -> str:
    """One sentence, or none for a damaged card."""
    with suppress(ArithmeticError, LookupError, TypeError, ValueError):
        falls = card.get("fall_rate")
        return _action(card, metadata) + (f", and falls in {falls:.0%} of episodes." if falls else ".")
    return ""


def _action(card: dict[str, Any], metadata: dict[str, Any]) -> str:
    units = Units.of(metadata)
    goes_to_places = "command_space" in metadata and "places" in str(metadata.get("method"))
    if goes_to_places or card.get("distance") is None:
        return _ending(card["path"], metadata["axes"])
    if metadata.get("frame") == "body":
        return _own_motion(card, units, max(abs(own[way]) for own in metadata["skills"] for way in WAYS))
    if card["heading"] is None:
        return "Stays near its start"
    way = COMPASS[round(card["heading"] / 45) % 8]
    angle = f" ({card['heading']:z.0f}°)" if "y" in metadata["axes"] else ""
    return f"Goes towards {way}{angle} at {card['speed']:.2g} {units.speed}"


def _own_motion(card: dict[str, Any], units: Units, fastest: float) -> str:
    speeds = {("forwards", "backwards"): card["forward"], ("left", "right"): card["sideways"]}
    least = max(STANDING * fastest, NOTABLE * max(map(abs, speeds.values())))
    moves = [
        f"{ways[speed < 0]} at {abs(speed):.2g} {units.speed}" for ways, speed in speeds.items() if abs(speed) > least
    ]
    turn = f"turns {'right' if card['turn'] < 0 else 'left'} at {abs(card['turn']):.0f}°/s" * (abs(card["turn"]) > 10)
    sentence = ", and ".join(filter(None, [f"goes {' and '.join(moves)}" * bool(moves), turn])) or "stands"
    return sentence[0].upper() + sentence[1:]


def _ending(path: list[list[float]], axes: list[str]) -> str:
    late = path[-max(2, len(path) // 4) :]
    extent = max(math.dist(point, path[0]) for point in path)
    if max(math.dist(point, late[-1]) for point in late) <= STILL * extent:
        return (
            "Brings "
            + " and ".join(f"{axis} to {end:z.2g}" for axis, end in zip(axes, late[-1], strict=True))
            + ", and holds there"
        )
    ranges = (f"{axis} between {min(own):z.2g} and {max(own):z.2g}" for axis, *own in zip(axes, *late, strict=True))
    return f"Ends up moving with {', and '.join(ranges)}"
