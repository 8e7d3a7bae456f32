"""Which reward terms really paid a library, whatever its options asked for."""

import torch
from torch import Tensor

from wurl.skills.discovery.objective import Rewarded
from wurl.skills.models.state import Stateful


class Provenance(Stateful):
    saved = ("intrinsic", "paid")

    def __init__(self) -> None:
        self.intrinsic: dict[str, None] = {}  # an ordered set
        self.paid: dict[str, Tensor] = {}

    def add(self, rewarded: Rewarded) -> None:
        self.intrinsic[rewarded.intrinsic] = None
        for name, term in rewarded.terms.items():
            self.paid[name] = term.any() | self.paid.get(name, False)

    def name(self, method: str, term: str) -> None:
        """For skills that one term trained, and something else chose."""
        self.intrinsic[method] = None
        self.paid[term] = torch.tensor(True)

    @property
    def terms(self) -> list[str]:
        """Those that were ever other than zero."""
        return [name for name, paid in self.paid.items() if paid]

    @property
    def method(self) -> str:
        """The terms that set the skills apart."""
        return "+".join(self.intrinsic)
