"""Growing a library from a steerable network: commands are tried, and APWD keeps those that are farthest apart."""

import math
from copy import deepcopy

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.config.derived import trial_episodes
from wurl.skills.config.options import Pretraining
from wurl.skills.discovery import choice
from wurl.skills.discovery.places import PlaceSteering
from wurl.skills.discovery.provenance import Provenance
from wurl.skills.discovery.trials import Trials, play
from wurl.skills.discovery.velocities import VelocitySteering
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.state import Stateful
from wurl.skills.models.steerable import Steerable
from wurl.skills.rewards.sketches import HARDLY, soft_minimum
from wurl.skills.rewards.spaces import Space
from wurl.skills.training.collector import Collector
from wurl.skills.training.loop import Log

Steering = PlaceSteering | VelocitySteering

EPISODES = {"places": 8, "velocities": 2}  # of each candidate: the way to a place depends far more on the start
MOST_COMPARED = 200
NEARBY_SHARE = 1 / 3  # of the trials, which are around the commands that were first chosen
LEAST_GAIN = 1.003  # for which a refined skill is kept
MOST_TRIAL_SHARE = {"places": 0.3, "velocities": 0.12}  # of the budget
TIMED_TRIAL_SHARE = {"places": 0.15, "velocities": 0.04}  # of one in minutes


class Placement(Stateful):
    """Rows of `samples`, `upright` and `distances` are a parent's skills, then the commands in `tried`."""

    saved = (
        "steering",
        "steerable",
        "tried",
        "samples",
        "upright",
        "distances",
        "directions",
        "states",
        "chosen",
        "episodes",
        "nearby",
    )

    def __init__(
        self,
        config: Pretraining,
        collector: Collector,
        generator: torch.Generator,
        parent: Frozen,
        kept: Steerable | None,
    ) -> None:
        """With the network `kept` from the `parent`, no other is trained."""
        self.config = config
        self.generator = generator
        self.parent = deepcopy(parent)  # resuming refills the library in place
        self.trials = trial_episodes(config.steering, config.planned_skills, collector.env.time_limit)
        needed = self.trials * collector.env.time_limit / config.steps if config.steps else None
        self.trial_share = min(MOST_TRIAL_SHARE[config.steering], needed or TIMED_TRIAL_SHARE[config.steering])
        if kept:
            self.trial_share = 1 - config.refine
        share = (1 - self.trial_share) * (1 - config.refine)
        kind = PlaceSteering if config.steering == "places" else VelocitySteering
        self.steering: Steering | None = None if kept else kind(config, collector, share, generator)
        self.steerable = kept.to(collector.device) if kept else Steerable.none()
        self.tried = self.samples = self.upright = self.distances = self.directions = self.states = torch.empty(0)
        self.chosen = list(range(len(parent)))
        self.episodes = 0  # of each command
        self.nearby = 0  # commands that are tried around each chosen one
        self.resting = [len(parent)] if config.rest else []  # the first candidate stands still

    @property
    def commands(self) -> Tensor:
        """Of the skills that it has added."""
        return self.tried[[row - len(self.parent) for row in self.chosen[len(self.parent) :]]]

    @property
    def size(self) -> int:
        """About how many behaviours are compared."""
        # Beyond that, more episodes of each do more good: among close neighbours, luck would decide.
        return min(self.trials // EPISODES[self.config.steering], max(MOST_COMPARED, 4 * self.config.planned_skills))

    def add(self, count: int, collector: Collector, space: Space, provenance: Provenance, log: Log) -> None:
        """Choose so many more skills."""
        if self.steering and not len(self.steerable.policy):
            self.steerable = self.steering.run(provenance, log)
        if not len(self.distances):
            self._try_candidates(collector, space)
        provenance.name(f"{self.config.steering}_chosen_by_apwd")
        last = self.resting if len(self.chosen) + count == self.config.planned_skills else []
        taken = self.chosen + self.resting
        new = choice.choose(self._utilities(self.distances), taken, count - len(last))
        if new and self.nearby:
            commands = self._around(new)
            self.tried = torch.cat([self.tried, commands])
            self._append(self._play_commands(collector, commands), space)
            new = choice.choose(self._utilities(self.distances), taken, len(new), start=new)
        self.chosen += new + last

    def latest(self, count: int) -> Frozen:
        return self.steerable.skills(self.commands[-count:])

    def offer(self, refined: Frozen, collector: Collector, space: Space) -> Tensor:
        """Which of these versions of the latest skills are farther from the rest. They take those skills' rows."""
        count = len(refined)
        self._append(self._play(collector, refined), space)
        spare = range(len(self.distances) - count, len(self.distances))
        doubt = torch.ones_like(self.upright)
        doubt[-count:] = 1 / LEAST_GAIN
        worth = self._utilities(self.distances * torch.minimum(doubt, doubt[:, None]))
        own = self.chosen[-count:]
        fixed = [row for row in self.chosen[:-count] + self.resting if row not in own]
        versions = [(old, old if old in self.resting else new) for old, new in zip(own, spare, strict=True)]
        rows = choice.choose_versions(worth, fixed, versions)
        order = list(range(spare.start))
        for old, row in zip(own, rows, strict=True):
            order[old] = row
        self.samples = self.samples[order]
        self.upright = self.upright[order]
        self.distances = self.distances[order][:, order]
        return self.upright.new_tensor([row in spare for row in rows], dtype=torch.bool)

    def outcome(self, count: int, log: Log) -> tuple[Tensor, Tensor]:
        """The samples of the latest skills, and which of them are twins of another."""
        among = self.distances[self.chosen][:, self.chosen].fill_diagonal_(torch.inf)
        if len(self.chosen) > 1:
            log({"nearest": among.amin(1).mean()})
        twins = (among <= HARDLY * self.distances.max()).tril().any(1)
        return self.samples[self.chosen[-count:]], twins[-count:]

    def _around(self, rows: list[int]) -> Tensor:
        """Commands about as far from each of these as its neighbours are."""
        centres = self.tried[[row - len(self.parent) for row in rows]]
        low, high = self.tried.aminmax(dim=0)
        unit = (high - low).clamp_min(1e-12)
        gaps = torch.cdist(centres / unit, self.tried / unit).sort().values[:, 1:4].mean(1)
        noise = torch.randn(self.nearby, *centres.shape, generator=self.generator, device=centres.device)
        near = (centres + unit * gaps[:, None] * noise * (0.6 / centres.shape[1] ** 0.5)).flatten(0, 1).clamp(low, high)
        return near.renorm(2, 0, float(self.tried.norm(dim=1).max())) if self.config.top_speed else near

    def _utilities(self, distances: Tensor) -> Tensor:
        # Falling reaches extreme states, so a candidate counts only as far as it stays up.
        counted = distances * (0.1 + 0.9 * torch.minimum(self.upright, self.upright[:, None]))
        return choice.utilities(counted.cpu(), soft_minimum(self.config)[1])

    def _try_candidates(self, collector: Collector, space: Space) -> None:
        config = self.config
        budget = collector.budget
        in_all = budget.allowed_steps or (budget.steps / budget.progress if self.steering else math.inf)
        affordable = int(min(self.trials, self.trial_share * in_all / collector.env.time_limit))
        wanted = int((1 - NEARBY_SHARE) * affordable / EPISODES[config.steering])
        wanted = min(wanted, self.size)
        self.tried = self.steerable.candidates[: max(2 * config.planned_skills, wanted)]
        self.episodes = max(1, min(int((1 - NEARBY_SHARE) * affordable / len(self.tried)), collector.env.size))
        spare = max(0, affordable // self.episodes - len(self.tried))
        self.nearby = spare // (config.planned_skills - len(self.parent))
        self.samples, self.upright, self.states = self._play_commands(collector, self.tried)
        if len(self.parent):
            old = self._play(collector, self.parent)
            self.samples = torch.cat([old.samples, self.samples])
            self.upright = torch.cat([torch.ones_like(old.upright), self.upright])
        space.fit(self.samples, self.samples, self.samples[:0])
        points = space(self.samples)
        self.directions = random_directions(choice.DIRECTIONS, points, self.generator)
        self.distances = choice.bracketed(points, points, self.directions, self.size)

    def _append(self, trials: Trials, space: Space) -> None:
        samples, upright, _ = trials
        self.samples = torch.cat([self.samples, samples])
        self.upright = torch.cat([self.upright, upright])
        new = choice.bracketed(space(samples), space(self.samples), self.directions, self.size)
        self.distances = torch.cat([torch.cat([self.distances, new[:, : -len(samples)].T], 1), new])

    def _play_commands(self, collector: Collector, commands: Tensor) -> Trials:
        def skills(rows: Tensor) -> Frozen:
            return self.steerable.skills(commands[rows])

        return play(collector, skills, len(commands), self.episodes, self.config.seed)

    def _play(self, collector: Collector, skills: Frozen) -> Trials:
        return play(collector, skills.__getitem__, len(skills), self.episodes, self.config.seed)
