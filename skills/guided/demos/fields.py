"""What the names of columns and arrays mean."""

import re
from functools import lru_cache

NAMES = {
    "observations": "observations observation obs states state observation_state",
    "next_observations": "next_observations next_observation next_obs next_states next_state",
    "actions": "actions action acts act",
    "rewards": "rewards reward rews next_reward",
    "episode": "episode episodes episode_id episode_ids episode_index trajectory trajectory_id",
    "step": "step frame_index",
    "time": "t time timestep timestamp timestamps",
    "starts": "episode_starts episode_start is_first",
    "lengths": "lengths episode_lengths",
    "ends": "done dones next_done terminal terminals terminated terminations timeout timeouts truncated truncations",
}
FIELDS = {name: field for field, names in NAMES.items() for name in names.split()}
VECTORS = ("observations", "next_observations", "actions")
LIKE_A_MARKER = r"(?!.*(reward|return)).*\b(epis|traj|ep\b|(is)?(done|termin|trunc|(first|last)( step| frame)?$))"


@lru_cache(maxsize=4096)
def meaning(name: str) -> tuple[str | None, int | None]:
    """A name's field and its number within that: 'Obs 3', 'obs_3' and 'obs[3] (m)' all give ('observations', 3)."""
    name = re.sub(r"[(\[][^\d()][^()]*[)\]]\s*$", "", name.lower())
    name = re.sub(r"[\W_]+", "_", name).rstrip("_")
    if axis := re.fullmatch(r"([xy])(_?position)?", name):
        return "positions", "xy".index(axis[1])
    if (parts := re.fullmatch(r"(\D+?)_?(\d{1,6})", name)) and FIELDS.get(parts[1]) in VECTORS:
        return FIELDS[parts[1]], int(parts[2])
    return FIELDS.get(name), None


def seems_a_marker(name: str) -> bool:
    words = re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(re.match(LIKE_A_MARKER, words.strip().lower()))
