"""One stage: new skills train against each other and against samples of all earlier ones."""

import math
from collections.abc import Callable
from itertools import takewhile

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.config.methods import INCREMENTAL
from wurl.skills.discovery.objective import Payment
from wurl.skills.discovery.random_search import Audition
from wurl.skills.discovery.sharing import Sharing
from wurl.skills.envs.rollout import Rollout, by_skill
from wurl.skills.learners.base import Behaviour
from wurl.skills.models.frozen import Frozen
from wurl.skills.rewards.sketches import DIRECTIONS, distances_to_all, twins
from wurl.skills.rewards.spaces import Space
from wurl.skills.training.budget import Span
from wurl.skills.training.collector import stagger
from wurl.skills.training.loop import torch_threads, train
from wurl.skills.training.sampler import Arena

SAMPLES = 1024  # states of each finished skill that are kept for later stages
RETRIES = 2


class Stage:
    """Audition, learn, and halfway through start any twin again. The farthest version of the skills is `best`."""

    auditioning: bool

    def __init__(
        self, numbers: range, share: float, arena: Arena, sharing: Sharing, space: Space, earlier: Tensor
    ) -> None:
        """`share` is of the budget that is left, and `earlier` [j, m, d] holds samples of the finished skills."""
        self.count, self.share, self.arena, self.space = len(numbers), share, arena, space
        self.sharing, self.config, self.generator, config = sharing, sharing.config, sharing.generator, sharing.config
        self.learner = sharing.next_learner(numbers)
        stands = config.rest or (sharing.gait and sharing.gait.has_centre)
        rests = bool(stands and numbers.stop == config.planned_skills)
        self.seeks_distance = not (rests and (config.rest or self.count == 1))
        self.payment = Payment(config, arena, self.count, rests, space, sharing.gait, self.generator)
        self.raw_directions = random_directions(4, arena.features(arena.env.state), self.generator)
        self.best, self.samples, self.survival, self.twins = Frozen.none(), *torch.empty(3, 0)
        # Starting again helps only where the reward is a distance, and skills have no fixed place in a gait.
        helps = config.method in INCREMENTAL and config.sharing in ("none", "weights") and self.seeks_distance
        self.retries = RETRIES if helps and share * (1 - arena.budget.progress) > 10 * self._trial_cost() else 0
        if not (self.learner.actor_view.normaliser.count and space.ready):
            rollout = arena.explore(self.learner.behaviour(0), config.rollout_steps)
            self.learner.watch(rollout)
            self.payment(rollout, earlier, 0)
        self._plan()

    def directions(self) -> Tensor:
        return random_directions(DIRECTIONS, self.raw_directions.new_empty(self.space.width), self.generator)

    def run(self, earlier: Tensor, report: Callable[[float], None]) -> None:
        """After each rollout, `report` hears an estimate of the new skills' distance to their nearest."""
        with torch_threads(self.learner.beside_rollouts):
            while True:
                if self.auditioning:
                    self.audition.run(self.learner, self.space, earlier if len(earlier) else self.payment.start)
                    self._consider(earlier)
                    self.auditioning = False
                    self._start_episodes()
                self._learn(earlier, report, until=0.5 if self.retries else 1)
                if not self.retries:
                    break
                self._consider(earlier)
                self._retry()
            self._consider(earlier)

    def _plan(self) -> None:
        config, budget = self.config, self.arena.budget
        now, length = budget.progress, self.share * (1 - budget.progress)
        self.audition = Audition(self.arena, Span(budget, now + config.audition * length))
        self.auditioning = config.audition > 0 and config.sharing == "none" and not config.learns_features
        self.auditioning &= self.seeks_distance or self.count > 1
        self.span = Span(budget, now + length - self._trial_cost())
        self._start_episodes()

    def _trial_cost(self) -> float:
        """The share of a budget in steps that one episode in every simulation takes."""
        env = self.arena.env
        return env.size * env.time_limit / (self.arena.budget.allowed_steps or math.inf)

    def _start_episodes(self) -> None:
        if self.payment.whole_episodes:
            self.arena.env.reset()
        else:
            stagger(self.arena.env)

    def _learn(self, earlier: Tensor, report: Callable[[float], None], until: float) -> None:
        config, arena = self.config, self.arena
        rates = torch.full((arena.env.size,), config.switch_rate, device=arena.env.device)
        if self.payment.rests:  # it can only learn to stop if it is sometimes handed a moving body
            rates.view(self.count, -1)[-1] = config.switch_rate or 1 / arena.env.time_limit

        def gather(behaviour: Behaviour) -> Rollout:
            if config.switch_rate or self.payment.rests:
                chance = torch.rand(arena.env.size, generator=self.generator, device=self.generator.device)
                arena.env.hand_over(chance < rates * config.rollout_steps)
            rollout = arena.explore(behaviour, config.rollout_steps)
            paths, others = by_skill(arena.features(rollout.next_state), self.count), self.payment.others(earlier)
            report(float(distances_to_all(paths, others, self.raw_directions).amin(1).mean()))
            return self.payment(rollout, earlier, behaviour.progress)

        train(self.learner, arena.env, arena.budget, gather, takewhile(lambda done: done < until, self.span))

    def _consider(self, earlier: Tensor) -> None:
        """Learning improves the noisy policy, and now and then leaves the noiseless one worse than it was."""
        skills, space, directions = self.learner.freeze(self.arena.low, self.arena.high), self.space, self.directions()
        paths, survival = self.arena.play_skills(skills)
        samples, others = space.sample(paths, SAMPLES), space(self.payment.others(earlier))

        def score(samples: Tensor, survival: Tensor) -> Tensor:
            return (distances_to_all(space(samples), others, directions).amin(1) * survival).mean()

        if (
            not len(self.best)
            or not self.seeks_distance
            or score(samples, survival) > score(self.samples, self.survival)
        ):
            self.best, self.samples, self.survival = skills, samples, survival
            halves = [space(half.flatten(1, 2)) for half in (paths[:, ::2], paths[:, paths.shape[1] > 1 :: 2])]
            pairs = twins(halves, space(earlier), directions)
            self.twins = pairs[:, : self.count].tril().any(1) | pairs[:, self.count :].any(1)

    def _retry(self) -> None:
        if self.twins.any():
            self.retries -= 1
            self.sharing.start_again(self.learner, self.twins)
            self._plan()
            self.auditioning &= bool(self.twins.all())  # or it would replace the skills that are fine
        else:
            self.retries = 0
            self._start_episodes()
