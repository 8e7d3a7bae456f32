"""Demonstrations as read, and the checks that every format shares."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from wurl.errors import WurlError
from wurl.skills.guided.episodes import Episodes

MOST_BYTES = 256 * 2**20
MOST_PADDED_BYTES = 512 * 2**20

Arrays = dict[str, np.ndarray]  # by field


class Demo(NamedTuple):
    """One episode of T steps, with T or T + 1 observations. Messages use `where`, `rows` and `columns`."""

    where: str
    rows: np.ndarray
    arrays: Arrays
    columns: dict[str, list[str]] | None = None
    is_position: bool = False  # whether the observations are only x and y

    @property
    def steps(self) -> int:
        return next(len(self.arrays[field]) for field in ("actions", "rewards", "observations") if field in self.arrays)

    def states(self, width: int) -> np.ndarray:
        """[T + 1, width]. Where the file has no observation after the last step, the one before it is repeated."""
        observations = self.checked("observations", width)
        following = self.checked("next_observations", width) if "next_observations" in self.arrays else observations
        return np.vstack([observations[: self.steps], following[-1:]])

    def checked(self, field: str, width: int) -> np.ndarray:
        """A field as finite float32 [rows, width]; zeros if the file lacks it."""
        if (values := self.arrays.get(field)) is None:
            return np.zeros((self.steps, width), np.float32)
        where = f"{self.where}, row {self.rows[0]}"
        if not self.steps or len(values) not in (self.steps, self.steps + (field == "observations")):
            raise WurlError(f"{where}: an episode cannot have {self.steps} steps and {len(values)} {field}")
        with np.errstate(over="ignore"):
            values = values.reshape(len(values), -1).astype(np.float32, copy=False)
        if values.shape[1] != width:
            raise WurlError(f"{where}: {field} have {values.shape[1]} columns, but the environment's have {width}")
        if not (finite := np.isfinite(values)).all():
            row, column = divmod(int(finite.argmin()), width)
            name = self.columns[field][column] if self.columns else f"column {column} of {field}"
            raise WurlError(f"{self.where}, row {self.rows[row]}: {name} is empty, NaN or infinite")
        return values


def as_episodes(demos: list[Demo], width: int, action_width: int, needs: str | None, cut: int | None) -> Episodes:
    """Checked against the environment and the field that the embedding `needs`, and cut after `cut` steps."""
    if needs and needs not in demos[0].arrays:
        raise WurlError(f"{demos[0].where} has no {needs}, which this embedding needs; state-visits does without")
    lengths = torch.tensor([min(demo.steps, cut or demo.steps) for demo in demos])
    longest = int(lengths.max())
    if 4 * len(demos) * longest * (width + action_width + 1) > MOST_PADDED_BYTES:
        raise WurlError(
            f"{demos[int(lengths.argmax())].where}: padded to the longest, of {longest} steps, the episodes take "
            f"more than {MOST_PADDED_BYTES // 2**20} MB; cut them with --episode-steps, or use fewer --demo-episodes"
        )
    states = _padded(demo.states(width)[: longest + 1] for demo in demos)
    actions = _padded(demo.checked("actions", action_width)[:longest] for demo in demos)
    rewards = _padded(demo.checked("rewards", 1)[:longest, 0] for demo in demos)
    return Episodes(states, actions, rewards, lengths)


def _padded(arrays: Iterable[np.ndarray]) -> torch.Tensor:
    return pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True)
