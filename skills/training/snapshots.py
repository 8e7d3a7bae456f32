"""A training run's `state_dict` in a file, to be put back into a run built from the same config."""

from typing import IO, Any

import torch

from wurl.skills.models.state import Stateful


def save(run: Stateful, file: IO[bytes], notes: dict[str, Any]) -> None:
    torch.save((run.state_dict(), notes), file)


def load(run: Stateful, file: IO[bytes]) -> dict[str, Any]:
    """Fills the run, and returns the notes."""
    state, notes = torch.load(file, weights_only=True)
    run.load_state_dict(state)
    return notes
