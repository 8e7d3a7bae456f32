"""The velocities that a steerable network is told while it learns. Their range grows with what it can do."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from wurl.skills.learners.hindsight import farthest_points
from wurl.skills.models.inputs import yaw_pairs
from wurl.skills.models.state import Stateful
from wurl.skills.models.steerable import heading_laws

SLOWER = 0.5  # share of the commands that are not for full speed
STANDING = 0.07
OFF_HEADING = 0.2  # share of a body's commands that are in its own frame, where its skills will keep a heading
FIRST_EXCESS = 2  # the range over what is reached: aiming too high teaches speed
LAST_EXCESS = 1.5
JITTERS = 2.5  # the least range at first, in units of the speed that noise alone gives
MEMORY = 0.9  # of what was reached, from one rollout to the next
CANDIDATES = 512
POOL = 4096  # points from which they are picked


class Commands(Stateful):
    """A command is a law [3, d], applied to the cosine and sine of the body's yaw and to 1."""

    saved = ("laws", "held", "reached", "weight", "jitter", "bounds", "lean")

    def __init__(
        self, holds: Tensor, limits: Tensor, compass: tuple[int, ...], turning: float, generator: torch.Generator
    ) -> None:
        """Each simulation keeps a command for about `holds` [n] steps. `limits` [d] are the highest speeds allowed."""
        self.holds = holds
        self.width = len(limits)
        self.limits = torch.cat([limits, limits[: bool(compass)]])  # the speed on a heading is one more axis
        self.compass = compass
        self.turning = turning
        self.generator = generator
        self.laws = limits.new_zeros(len(holds), 1, 3, self.width)  # for each step of the latest rollout
        self.held = torch.zeros_like(holds)  # steps since each was given, or its episode began
        self.reached, self.weight, self.bounds = limits.new_zeros(3, 2, len(self.limits))  # backwards, then forwards
        self.jitter = limits.new_zeros(self.width)
        self.lean = limits.new_tensor([1e-6, 0])  # the mean velocity on a heading, as the body sees it
        self.to_yaw = yaw_pairs(0, 0, limits.device)[1]

    def __call__(self, state: Tensor, steps: slice = slice(None)) -> Tensor:
        """Commands [n, time, d] in states [n, time, columns]."""
        laws = self.laws[:, steps]
        if not self.compass:
            return laws[:, :, 2]
        w, z = (state[..., column] for column in self.compass)
        yaw = torch.stack([w * w, z * z, w * z], -1) @ self.to_yaw
        return (yaw[..., None] * laws[:, :, :2]).sum(2) + laws[:, :, 2]

    @property
    def front(self) -> Tensor:
        return normalize(self.lean, dim=0)

    def follow(self, velocity: Tensor) -> None:
        """Let the front be the way that it goes best. Turning that way brings more practice in it, so one way wins."""
        on_heading = self.laws[:, :, 0, :2].any(-1, keepdim=True)
        self.lean = self.lean.lerp((velocity[..., :2] * on_heading).mean((0, 1)), 0.05)

    @property
    def speeds(self) -> Tensor:
        """[2, axes]: what it reaches, backwards and forwards, when told to go as fast as it can."""
        return (self.reached / self.weight.clamp_min(1e-9)).clamp_min(0)

    @property
    def learned(self) -> Tensor:
        """[2, d]: the lowest and the highest command that is worth giving."""
        backwards, forwards = self.speeds.minimum(self.limits)[:, : self.width]
        if self.compass:  # a heading's turns are over too soon to be measured
            turning = torch.eye(3, device=forwards.device)[2] * self.turning
            backwards, forwards = backwards.maximum(turning), forwards.maximum(turning)
        return torch.stack([-backwards, forwards])

    def plan(self, steps: int, progress: float, variety: float, spread: float = 1, afresh: bool = False) -> Tensor:
        """Draw the laws of a rollout. The result [n, steps] marks the steps that have a new one."""
        self._widen(progress)
        size = len(self.holds)
        holds = self.holds.max() * (self.holds / self.holds.max()) ** variety
        new = self._uniform(size, steps) * holds[:, None] < 1
        new[:, 0] |= afresh
        drawn = torch.cat([self.laws[:, -1:], self._draw(size * steps, variety, spread).unflatten(0, (size, steps))], 1)
        latest = (new * torch.arange(1, steps + 1, device=new.device)).cummax(1).values
        self.laws = drawn.take_along_dim(latest[..., None, None], 1)
        return new

    def observe(self, command: Tensor, velocity: Tensor, changed: Tensor, settling: float) -> None:
        """Learn from a rollout's commands and velocities [n, time, d], some steps after each that `changed`."""
        steps = torch.arange(1, changed.shape[1] + 1, device=changed.device)
        latest = (changed * steps).cummax(1).values
        held = steps - torch.where(latest > 0, latest, -self.held[:, None])
        self.held = held[:, -1]
        if self.compass:
            speed = self.laws[:, :, 0, :2].norm(dim=-1, keepdim=True)
            along = (velocity[..., :2] * normalize(command[..., :2], dim=-1)).sum(-1, keepdim=True)
            command = torch.cat([command, speed], -1)
            velocity = torch.cat([velocity, along], -1)
        far = torch.stack([-command, command]) > 0.8 * self.bounds[:, None, None]
        counts = far * (held >= settling)[..., None]
        self.reached = MEMORY * self.reached + (counts * torch.stack([-velocity, velocity])).sum((1, 2))
        self.weight = MEMORY * self.weight + counts.sum((1, 2))

    def candidates(self) -> Tensor:
        """Standing still, then by turns a command at the edge of the range and one within it, all evenly spread."""
        width = 2 if self.compass else self.width
        edge = normalize(self._normal(POOL, width), dim=1)
        within = edge * self._uniform(POOL, 1) ** (1 / width)
        unit = edge.new_ones(width)
        if width == 1:
            points = farthest_points(torch.cat([edge, within]), unit, CANDIDATES)
        else:
            edge = torch.cat([1.001 * torch.eye(1, width, device=edge.device), edge])  # straight ahead comes first
            parts = [farthest_points(own, unit, CANDIDATES // 2) for own in (edge, within / LAST_EXCESS)]
            points = torch.stack(parts, 1).flatten(0, 1)
        points = pad(points[:-1], (0, 0, 1, 0))
        return points * self.bounds[1, -1] if self.compass else self._stretched(points)

    def _widen(self, progress: float) -> None:
        left = max(0, 1 - progress / 0.8)
        speeds = self.speeds
        least = JITTERS * self.jitter.repeat(2)[: len(self.limits)] * max(0.03, left)
        # A way that lags behind its opposite is told as much, or it would never be tried.
        least = least.maximum(speeds.amax(0) * left)
        excess = LAST_EXCESS * (FIRST_EXCESS / LAST_EXCESS) ** left
        self.bounds = (excess * speeds).maximum(least).minimum(self.limits)

    def _draw(self, count: int, variety: float, spread: float) -> Tensor:
        """With no `variety`, every law is for full speed, and for a heading if skills will keep one.

        With no `spread`, all are about straight ahead.
        """
        kind, share, frame = self._uniform(3, count, 1)
        share = torch.where(kind < variety * SLOWER, share, 1) * (kind >= variety * STANDING)
        ahead = torch.eye(1, self.width, device=kind.device)
        direction = ahead.lerp(self._normal(count, self.width), max(spread, 0.1))
        # Most moves in three dimensions are along just one or two.
        plain = direction * (self._uniform(count, self.width) < 0.6) if self.width > 2 else direction
        laws = pad(self._stretched(share * normalize(plain, dim=1))[:, None], (0, 0, 2, 0))
        if not self.compass:
            return laws
        velocities = share * self.bounds[1, -1] * normalize(direction[:, :2], dim=1)
        on_heading = pad(heading_laws(velocities, self.front, self.turning), (0, 0, 0, 1))
        return torch.where(frame[..., None] < variety * OFF_HEADING, laws, on_heading)

    def _stretched(self, points: Tensor) -> Tensor:
        """From the unit ball to the range."""
        return points * torch.where(points < 0, self.bounds[0, : self.width], self.bounds[1, : self.width])

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.generator.device)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.generator.device)
