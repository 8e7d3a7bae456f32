"""The latest transitions of each of k policies."""

import torch
from torch import Tensor

from wurl.skills.models.state import Stateful


class Replay(Stateful):
    saved = ("fields", "written")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.written = 0
        self.fields: list[Tensor] = []

    def add(self, fields: list[Tensor]) -> None:
        """Fields [k, n, width], which get consecutive rows."""
        size = min(self.capacity, fields[0].shape[1])
        self._make_room(fields, min(self.capacity, self.written + size))
        rows = (self.written + torch.arange(size, device=fields[0].device)) % self.capacity
        for stored, field in zip(self.fields, fields, strict=True):
            stored[:, rows] = field[:, -size:]
        self.written += size

    def rows(self, size: int, generator: torch.Generator) -> Tensor:
        return torch.randint(min(self.written, self.capacity), (size,), generator=generator, device=generator.device)

    def __getitem__(self, rows: Tensor) -> list[Tensor]:
        return [field.index_select(1, rows) for field in self.fields]

    def _make_room(self, like: list[Tensor], rows: int) -> None:
        """It grows as it fills, so that checkpoints stay small."""
        self.fields = self.fields or [field[:, :0] for field in like]
        if rows > (room := self.fields[0].shape[1]):
            more = min(self.capacity, 3 * rows // 2) - room
            self.fields = [torch.nn.functional.pad(field, (0, 0, 0, more)) for field in self.fields]
