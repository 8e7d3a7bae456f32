"""One stage: new skills train against each other and against samples of all earlier ones."""

import math
from itertools import takewhile

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.config.methods import METHODS
from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.objective import Objective
from wurl.skills.discovery.provenance import Provenance
from wurl.skills.discovery.sharing import Sharing
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.actor_critic import ActorCritic
from wurl.skills.learners.base import Behaviour, Diagnostics
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.state import Stateful
from wurl.skills.rewards.sketches import DIRECTIONS, distances_to_all, halves_of, nearest_estimate, twins
from wurl.skills.rewards.spaces import Space
from wurl.skills.training.budget import Span
from wurl.skills.training.collector import Collector, stagger
from wurl.skills.training.hardware import torch_threads
from wurl.skills.training.loop import Log, train

SAMPLES = 1024  # states of each finished skill that are kept for later stages
RETRIES = 2


class Stage(Stateful):
    """`earlier` [j, m, d] holds samples of the finished skills. If `rests`, the last new one is paid to stand."""

    saved: tuple[str, ...] = ("learner", "objective", "span", "raw_directions", "provenance")
    span: Span

    def __init__(
        self,
        config: Pretraining,
        learner: ActorCritic,
        collector: Collector,
        space: Space,
        earlier: Tensor,
        rests: bool,
    ) -> None:
        self.config = config
        self.learner = learner
        self.count = learner.count
        self.collector = collector
        self.space = space
        self.earlier = earlier
        self.generator = learner.generator
        self.objective = Objective(config, collector, self.count, rests, space, self.generator)
        self.raw_directions = random_directions(4, self.objective.start, self.generator)
        self.provenance = Provenance()

    def _plan(self, share: float) -> None:
        """Learn for this share of the budget that is left, less a trial of the result."""
        budget = self.collector.budget
        self.span = Span(budget, budget.progress + share * (1 - budget.progress) - self._trial_cost())
        self._start_episodes()

    def _trial_cost(self) -> float:
        """The share of a budget in steps that one episode in every simulation takes."""
        env = self.collector.env
        return env.size * env.time_limit / (self.collector.budget.allowed_steps or math.inf)

    def _start_episodes(self) -> None:
        if self.objective.whole_episodes:
            self.collector.env.reset()
        else:
            stagger(self.collector.env)

    def _learn(self, log: Log, until: float = 1) -> None:
        config = self.config
        collector = self.collector
        env = collector.env
        switch_rates = torch.full((env.size,), config.switch_rate, device=collector.device)
        if self.objective.rests:  # it can only learn to stop if it is sometimes handed a moving body
            switch_rates.view(self.count, -1)[-1] = config.switch_rate or 1 / env.time_limit

        def gather(behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
            if config.switch_rate or self.objective.rests:
                chance = torch.rand(env.size, generator=self.generator, device=collector.device)
                env.hand_over((chance < switch_rates * config.rollout_steps).to(env.device))
            rewarded = self.objective(collector.collect(behaviour, config.rollout_steps), self.earlier, progress)
            self.provenance.name(rewarded.intrinsic)
            self.provenance.add(rewarded.terms)
            paths = collector.features(rewarded.rollout.next_state).unflatten(0, (self.count, -1))
            diagnostics: Diagnostics = {f"reward/{name}": term.mean() for name, term in rewarded.terms.items()}
            diagnostics["unscaled_reward"] = rewarded.unscaled
            diagnostics["nearest"] = nearest_estimate(paths, self.objective.others(self.earlier), self.raw_directions)
            return rewarded.rollout, diagnostics

        schedule = takewhile(lambda progress: progress < until, self.span)
        with torch_threads(few=self.learner.overlaps):
            train(self.learner, env, collector.budget, gather, schedule, config.draft, log)


class PlainStage(Stage):
    """Learn from new networks, and halfway through start any twin again. The farthest version so far is `best`."""

    saved = (*Stage.saved, "retries", "best", "samples", "survival", "twins")

    def __init__(
        self, numbers: range, share: float, collector: Collector, sharing: Sharing, space: Space, earlier: Tensor
    ) -> None:
        """`share` is of the budget that is left."""
        config = sharing.config
        rests = bool(config.rest and numbers.stop == config.planned_skills)
        super().__init__(config, sharing.next_learner(numbers), collector, space, earlier, rests)
        self.share = share
        self.sharing = sharing
        self.best = Frozen.none()
        self.samples = self.survival = self.twins = torch.empty(0)
        # Starting again helps only where the reward is a distance, and skills have no code.
        helps = METHODS[config.method].grows and config.sharing != "code" and not rests
        self.retries = RETRIES if helps and share * (1 - collector.budget.progress) > 10 * self._trial_cost() else 0
        if not (self.learner.actor_inputs.normaliser.count and space.ready):
            rollout = collector.collect(self.learner.behaviour(0), config.rollout_steps)
            self.learner.update_normalisers(rollout)
            self.objective(rollout, earlier, 0)
        self._plan(self.share)

    def run(self, log: Log) -> None:
        while True:
            self._learn(log, until=0.5 if self.retries else 1)
            self._keep_if_best()
            if not self.retries:
                return
            self._retry()

    def _keep_if_best(self) -> None:
        """Learning improves the noisy policy, and now and then leaves the noiseless one worse than it was."""
        space = self.space
        skills = self.learner.freeze(self.collector.low, self.collector.high)
        directions = random_directions(DIRECTIONS, self.raw_directions.new_empty(space.width), self.generator)
        paths, survival = self.collector.play_skills(skills)
        samples = space.sample(paths, SAMPLES)
        others = space(self.objective.others(self.earlier))

        def score(samples: Tensor, survival: Tensor) -> Tensor:
            return (distances_to_all(space(samples), others, directions).amin(1) * survival).mean()

        if len(self.best) and not score(samples, survival) > score(self.samples, self.survival):
            return
        self.best = skills
        self.samples = samples
        self.survival = survival
        pairs = twins([space(half) for half in halves_of(paths)], space(self.earlier), directions)
        self.twins = pairs[:, : self.count].tril().any(1) | pairs[:, self.count :].any(1)

    def _retry(self) -> None:
        if self.twins.any():
            self.retries -= 1
            self.sharing.start_again(self.learner, self.twins)
            self._plan(self.share)
        else:
            self.retries = 0
            self._start_episodes()
