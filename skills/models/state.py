"""What a checkpoint holds of an object."""

from typing import Any

import torch
from torch import Tensor


class Stateful:
    """A class lists in `saved` what changes as it trains. The rest is rebuilt from the config."""

    saved: tuple[str, ...] = ()

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values, which `torch.load` reads with `weights_only`."""
        return {name: _state(getattr(self, name)) for name in self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            setattr(self, name, _restored(getattr(self, name), state[name]))


def _state(value: Any) -> Any:
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if isinstance(value, torch.Generator):
        return value.get_state()
    if isinstance(value, list | tuple):
        return type(value)(map(_state, value))
    return value.detach() if isinstance(value, Tensor) else value


def _restored(current: Any, state: Any) -> Any:
    if hasattr(current, "load_state_dict"):
        current.load_state_dict(state)
    elif isinstance(current, torch.Generator):
        current.set_state(state)
    elif isinstance(current, Tensor) and current.requires_grad:
        current.detach().copy_(state)  # an optimiser holds this very tensor
    elif isinstance(current, list | tuple) and len(current) == len(state):
        return type(current)(map(_restored, current, state))
    else:
        return state
    return current
