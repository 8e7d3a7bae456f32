"""Which reward terms really paid a library, whatever its options asked for."""

from torch import Tensor

from wurl.skills.models.state import Stateful


class Provenance(Stateful):
    saved = ("intrinsic", "paid")

    def __init__(self) -> None:
        self.intrinsic: dict[str, None] = {}  # an ordered set
        self.paid: dict[str, Tensor] = {}

    def add(self, terms: dict[str, Tensor]) -> None:
        for name, term in terms.items():
            self.paid[name] = term.any() | self.paid.get(name, False)

    def name(self, method: str) -> None:
        """Something that set skills apart."""
        self.intrinsic[method] = None

    def include(self, other: "Provenance") -> None:
        self.intrinsic |= other.intrinsic
        self.add(other.paid)

    @property
    def terms(self) -> list[str]:
        """Those that were ever other than zero."""
        return [name for name, paid in self.paid.items() if paid]

    @property
    def method(self) -> str:
        return "+".join(self.intrinsic)
