"""The reward of a steerable network for moving at its commanded velocity."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def averaged(velocity: Tensor, done: Tensor, first: Tensor, steps: float) -> tuple[Tensor, Tensor]:
    """Running means over about so many steps of velocities [n, time, d], before and after each step."""
    before = [first]
    after = []
    for latest, ended in zip(velocity.unbind(1), done.unbind(1), strict=True):
        after.append(before[-1].lerp(latest, 1 / steps))
        before.append(after[-1] * ~ended[:, None])
    return torch.stack(before[:-1], 1), torch.stack(after, 1)


def tracking(command: Tensor, before: Tensor, after: Tensor, steps: float, radius: float | None) -> Tensor:
    """|command| - |command - mean velocity|, so that standing still earns nothing.

    The mean forgives a gait its swaying. Its change is paid in advance, so that a step earns at once what it adds.
    With a `radius`, the third axis is a turn, which counts as an arc of that radius.
    """
    linear = slice(2 if radius else None)

    def error(mean: Tensor) -> Tensor:
        miss = command - mean
        return miss[..., linear].norm(dim=-1) + (radius * miss[..., 2].abs() if radius else 0)

    return command[..., linear].norm(dim=-1) - torch.lerp(error(before), error(after), steps)


def pushing(command: Tensor, velocity: Tensor, radius: float | None) -> Tensor:
    """The speed along the command. Errors cost nothing, so unlike `tracking` it never pays to freeze."""
    linear = slice(2 if radius else None)
    along = (normalize(command[..., linear], dim=-1) * velocity[..., linear]).sum(-1)
    return along + (radius * command[..., 2].clamp(-1, 1) * velocity[..., 2] if radius else 0)
