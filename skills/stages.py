"""The stage loop. A stage trains new skills against each other and against samples of all earlier ones."""

import math
from collections.abc import Callable
from itertools import accumulate

import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.estimators.coupling import random_directions
from wurl.skills.arena import Arena
from wurl.skills.audition import DIRECTIONS, audition
from wurl.skills.budget import Budget
from wurl.skills.collector import Rollout, by_skill, stagger
from wurl.skills.envs.catalog import make_env
from wurl.skills.frozen import Frozen
from wurl.skills.learners.ppo import PPO, Behaviour
from wurl.skills.options import Pretraining
from wurl.skills.rewards.apwd import APWD, pair_distances, resample
from wurl.skills.sharing import Sharing
from wurl.skills.training import RewardScale, few_torch_threads, train

SAMPLES = 1024  # states of each finished skill that are kept for later stages


def pick_device(name: str) -> torch.device:
    device = torch.device(name if name != "auto" else "cuda" if torch.cuda.is_available() else "cpu")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise WurlError(f"device is {name!r}, but torch finds {torch.cuda.device_count()} GPUs; use 'cpu' or 'auto'")
    return device


class Growth:
    """A library as it grows. Making one checks the config against the environment, and trains nothing."""

    skills: Frozen
    learner: PPO

    def __init__(self, config: Pretraining) -> None:
        self.config, self.device, self.budget = config, pick_device(config.device), Budget(config)
        self.generator = torch.Generator(self.device).manual_seed(config.seed)
        numbers = range(config.skills)
        self.stages = [numbers[first : first + config.per_stage] for first in numbers[:: config.per_stage]]
        self.arena = arena = self._arena_for(config.per_stage)
        self.samples = torch.empty(0, SAMPLES, len(arena.feature_columns), device=self.device)
        self.sharing = Sharing(config, arena, self.generator)

    def train_stage(self, report: Callable[[float], None] = lambda nearest: None) -> None:
        """Add the next stage's skills. After each rollout, `report` hears an estimate of their nearest distance."""
        config, index = self.config, len(self.samples) // self.config.per_stage
        count, end = len(self.stages[index]), self._deadlines()[index]
        with few_torch_threads(), self.budget.running():
            if self.arena.env.size % count:
                self.arena.env.close()
                self.arena = self._arena_for(count)
            self.arena.env.reset()
            start = self.arena.features(self.arena.env.state)[None]
            others = self.samples if index else start  # with no skill to move away from, leave the start
            self.learner = self.sharing.next_learner(self.stages[index])
            if index == 0:
                self.learner.watch(self.arena.explore(self.learner.behaviour(0), config.rollout_steps))
            candidates = []
            if config.audition and config.sharing == "none":
                now = self.budget.progress
                audition(self.learner, self.arena, others, now + config.audition * (end - now))
                candidates.append(self._freeze())
            self._learn(others if count == 1 else self.samples, end, report)
            self._keep_farthest([*candidates, self._freeze()], others)

    def _arena_for(self, skills: int) -> Arena:
        """Enough simulations to give each skill the same number."""
        config, size = self.config, skills * math.ceil(self.config.simulations / skills)
        env = make_env(config.env, config.env_kwargs, size, config.seed, self.device, config.episode_steps)
        return Arena(env, config.features, config.ignore, self.budget, config.fall_penalty > 0)

    def _deadlines(self) -> list[float]:
        """Where in the budget each stage ends. Stages that share start warm, so the first gets the most."""
        weights = [len(stage) for stage in self.stages]
        if self.config.sharing != "none":
            weights[0] += 2 * self.config.skills
        return [done / sum(weights) for done in accumulate(weights)]

    def _learn(self, frozen: Tensor, end: float, report: Callable[[float], None]) -> None:
        config, arena, count = self.config, self.arena, self.learner.count
        gait = self.sharing.gait
        reward = APWD(frozen, config, self.generator, gait.tie if gait else lambda shifts: shifts)
        scale, whole_episodes = RewardScale(), config.rollout_steps >= arena.env.time_limit
        # A pool of episodes that scatter is far from every skill, so where it can, each episode answers for itself.
        shape = count, arena.env.size // count if whole_episodes else 1, -1, len(arena.feature_columns)

        def gather(behaviour: Behaviour) -> Rollout:
            if config.switch_rate:
                chance = torch.rand(arena.env.size, generator=self.generator, device=self.device)
                arena.env.hand_over(chance < config.switch_rate * config.rollout_steps)
            rollout = arena.explore(behaviour, config.rollout_steps)
            before, after = (arena.features(state).view(shape) for state in (rollout.state, rollout.next_state))
            earned = reward(before, after)
            if gait:
                earned = gait.pay(earned, after - before, behaviour.progress)
            if config.centre:
                earned = earned - earned.mean((1, 2), keepdim=True)
            earned = scale(earned).view_as(rollout.reward) - config.fall_penalty * rollout.terminated
            earned = earned - config.caution * arena.env.risk(rollout.next_state)
            report(float(reward.nearest))
            return rollout._replace(reward=earned * (1 - config.discount))

        if whole_episodes:
            arena.env.reset()
        else:
            stagger(arena.env)
        train(self.learner, arena.env, gather, self.budget.until(end))

    def _freeze(self) -> Frozen:
        learner = self.learner
        return learner.actor_view.freeze(learner.actor, learner.count).spanning(self.arena.low, self.arena.high)

    def _keep_farthest(self, candidates: list[Frozen], others: Tensor) -> None:
        """PPO improves the noisy policy, which now and then leaves the noiseless one worse than it started."""
        directions = random_directions(DIRECTIONS, others, self.generator)

        def judge(skills: Frozen) -> tuple[float, Frozen, Tensor]:
            count = len(skills)
            paths, survival = self.arena.play(lambda state: skills(state.unflatten(0, (count, -1))).flatten(0, 1))
            samples = resample(by_skill(paths, count), SAMPLES)
            distances = pair_distances(samples, torch.cat([samples, resample(others, SAMPLES)]), directions).amin(2)
            nearest = distances.fill_diagonal_(torch.inf).amin(1)
            return (nearest * by_skill(survival, count).mean(1)).mean().item(), skills, samples

        _, skills, samples = max(map(judge, candidates), key=lambda judged: judged[0])
        self.skills = self.skills.followed_by(skills) if len(self.samples) else skills
        self.samples = torch.cat([self.samples, samples])
