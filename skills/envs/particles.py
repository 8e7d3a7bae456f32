"""Points in the plane, as tensor code for any device. The state is (x, y, vx, vy)."""

import torch
from gymnasium import spaces
from torch import Tensor

from wurl.skills.envs.base import CPU, BatchEnv, Outcome, unbounded


class Particle(BatchEnv):
    start: tuple[float, float]
    position_columns = range(2)

    def __init__(self, size: int, seed: int, device: torch.device = CPU) -> None:
        super().__init__(size, seed, device)
        self.observation_space = unbounded(4)
        self.action_space = spaces.Box(-1, 1, (2,))
        self.column_names = ["x", "y", "vx", "vy"]
        self.state = self.start_state = self._tensor([*self.start, 0, 0]).expand(size, 4)

    def _reset(self, rows: Tensor) -> None:
        self.state = torch.where(rows[:, None], self.start_state, self.state)

    def _arrive(self, position: Tensor, velocity: Tensor) -> Outcome:
        self.state = torch.cat([position, velocity], 1)
        return Outcome(self.no_reward, self.never, self.never, self.never, self.one_step, self.unknown)


class FreeRun(Particle):
    """An open plane. The action is an acceleration, and the speed is capped at 1."""

    start = (0, 0)
    control_period = 0.1

    def _step(self, action: Tensor) -> Outcome:
        position, velocity = self.state.chunk(2, 1)
        velocity = torch.add(0.98 * velocity, action.clamp(-1, 1), alpha=0.1)
        velocity = velocity / torch.linalg.vector_norm(velocity, dim=1, keepdim=True).clamp_min(1)
        return self._arrive(torch.add(position, velocity, alpha=0.1), velocity)

    def hand_over(self, rows: Tensor) -> None:
        moving = torch.cat([self.position, self._tensor(self.rng.uniform(-0.7, 0.7, (self.size, 2)))], 1)
        self.state = torch.where(rows[:, None], moving, self.state)


class TreeMaze(Particle):
    """A corridor that forks twice, to four leaves. There is no momentum, and the point slides along walls."""

    start = (1, 0.1)
    control_period = 0.33
    walls = (  # (x range, y range)
        ((0, 0.9), (0, 0.5)),
        ((1.1, 2), (0, 0.5)),
        ((0, 0.3), (0.5, 1.3)),
        ((1.7, 2), (0.5, 1.3)),
        ((0.5, 1.5), (0.7, 1.3)),
        ((0.8, 1.2), (1.3, 2)),
        ((0.2, 0.6), (1.5, 2)),
        ((1.4, 1.8), (1.5, 2)),
    )
    SKIN = 1e-5  # the point stops this far from a wall, which closes the seams between walls that touch

    def __init__(self, size: int, seed: int, device: torch.device = CPU) -> None:
        super().__init__(size, seed, device)
        self.low, self.high = self._tensor(self.walls).permute(2, 1, 0)  # each [axis, wall]

    def _step(self, action: Tensor) -> Outcome:
        velocity = 0.33 * action.clamp(-1, 1)
        x, y = self.state[:, :1], self.state[:, 1:2]
        x = self._slide(0, x, y, 0.33 * velocity[:, :1])
        y = self._slide(1, y, x, 0.33 * velocity[:, 1:])
        return self._arrive(torch.cat([x, y], 1), velocity)

    def _slide(self, axis: int, along: Tensor, across: Tensor, move: Tensor) -> Tensor:
        low, high = self.low[axis], self.high[axis]
        in_line = (across > self.low[1 - axis] - self.SKIN / 2) & (across < self.high[1 - axis] + self.SKIN / 2)
        ahead = torch.where(in_line & (along < low), low - self.SKIN, 2).amin(1, keepdim=True)
        behind = torch.where(in_line & (along > high), high + self.SKIN, 0).amax(1, keepdim=True)
        return (along + move).clamp(behind, ahead)
