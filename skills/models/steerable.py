"""A policy that takes a command: a place to bring the features to, or a velocity to move them at."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from wurl.skills.models.frozen import Frozen, Terms
from wurl.skills.models.inputs import seen_by_body, yaw_pairs
from wurl.skills.models.state import Stateful


def heading_laws(velocities: Tensor, front: Tensor, turning: float) -> Tensor:
    """[k, 2, 3]: from the cosine and sine of a body's yaw to the command that takes it along velocities [k, 2].

    That command is the velocity as the body sees it, forward and leftward, and a turn that brings the direction
    `front` [2] of the body towards it, at `turning` radians a second where that is a quarter turn away.
    """
    moves = seen_by_body(velocities)
    astray = moves @ torch.stack([-front[1], front[0]])[:, None]
    return torch.cat([moves, turning * torch.nn.functional.normalize(astray, dim=1)], 2)


@dataclass
class Steerable(Stateful):
    saved = ("policy", "candidates", "bounds", "compass", "turning", "front")

    policy: Frozen  # of the observation followed by the command, whose columns are the last that it reads
    candidates: Tensor  # [n, d]: commands for skills, of which any leading ones are spread over what it has learned
    bounds: Tensor  # [2, d]: of what it has learned
    # The w and z columns of a free body whose skills keep a heading. Its candidates are then velocities in the world.
    compass: tuple[int, ...] = ()
    turning: float = 0
    front: tuple[float, ...] = (1, 0)  # the direction, forward and leftward, in which that body goes

    @classmethod
    def none(cls) -> Self:
        return cls(Frozen.none(), torch.empty(0), torch.empty(0))

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: getattr(self, name).to(device) for name in ("policy", "candidates", "bounds")})

    def skills(self, commands: Tensor) -> Frozen:
        """A skill for each of the commands [k, d], which is folded into its first layer."""
        policy = self.policy[torch.zeros(len(commands), dtype=torch.long, device=commands.device)]
        columns, pairs, triples = policy.terms.parts
        first = len(columns) - self.bounds.shape[1]
        sizes = [first, len(columns) - first, pairs.shape[1], triples.shape[1]]
        weights = list(policy.weights[0].split(sizes, 1))
        shifts = list(policy.shift.split(sizes, 2))
        of_command = weights.pop(1)
        centre = shifts.pop(1)
        if self.compass:
            more, to_yaw = yaw_pairs(self.compass[0], self.compass[1], commands.device)
            pairs = torch.cat([pairs, more], 1)
            laws = heading_laws(commands, commands.new_tensor(self.front), self.turning)
            weights.insert(2, to_yaw @ laws @ of_command)
            shifts.insert(2, commands.new_zeros(len(commands), 1, len(to_yaw)))
        constant = 0 if self.compass else commands[:, None]
        return replace(
            policy,
            terms=Terms(columns[:first], pairs, triples),
            shift=torch.cat(shifts, 2),
            weights=(torch.cat(weights, 1), *policy.weights[1:]),
            biases=(policy.biases[0] + (constant - centre) @ of_command, *policy.biases[1:]),
        )
