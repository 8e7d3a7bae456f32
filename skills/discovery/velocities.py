"""Learning one network that moves at any commanded velocity, with no task reward."""

import math
from dataclasses import replace
from functools import partial
from itertools import count

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.discovery.commands import Commands
from wurl.skills.discovery.objective import paid
from wurl.skills.discovery.provenance import Provenance
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.envs.wrappers import own_moves
from wurl.skills.learners.actor_critic import Architecture
from wurl.skills.learners.base import Behaviour, Diagnostics
from wurl.skills.learners.distributions import Gaussian
from wurl.skills.learners.ppo import PPO, PPOConfig
from wurl.skills.models.inputs import Inputs, heading_frame
from wurl.skills.models.normalisers import RewardScale
from wurl.skills.models.state import Stateful
from wurl.skills.models.steerable import Steerable
from wurl.skills.rewards.shaping import CostConfig, shaping_terms
from wurl.skills.rewards.tracking import averaged, pushing, tracking
from wurl.skills.training.budget import Span
from wurl.skills.training.collector import Collector, stagger
from wurl.skills.training.hardware import torch_threads
from wurl.skills.training.loop import Log, train

TERM = "velocity_tracking"
SWAYING = 0.2  # share of the discount's horizon over which the velocity is averaged
EMPHASIS = 2  # how much more a new network heeds the command than any other input
# The weight of turning where skills keep a heading, and so turn only to start with. Going forwards takes more of it.
ON_A_HEADING = {False: 0.2, True: 0.4}
SHORTEST_HOLD = 15  # steps
BLEND = 1.3  # how long the change from pushing to tracking takes, over how long pushing does
UP_BY = 0.28  # share of the budget after which a body should be mostly up. Until it is, the budget grows
MOSTLY_UP = 1.2  # falls in an episode's length, under exploration noise
CARE = 3  # how much more the costs weigh at the end than at the start, when they would keep it from trying


class VelocitySteering(Stateful):
    """The learner's state is the environment's, the command, and for the critic alone the mean velocity."""

    saved = ("learner", "commands", "span", "scale", "shaping", "mean", "falls")

    def __init__(self, config: Pretraining, collector: Collector, share: float, generator: torch.Generator) -> None:
        env = collector.env
        device = collector.device
        self.config = config
        self.collector = collector
        self.span = Span(collector.budget, share)
        self.discount = config.discount**config.action_repeat
        self.moving = list(env.position_columns) or collector.feature_columns.tolist()
        seen, frame = heading_frame(env, collector.visible) if env.orientation else (collector.visible, None)
        self.radius = frame and frame.radius * (ON_A_HEADING[config.forwards] if config.frame == "world" else 1)
        self.names = _names(env, self.moving)

        width = len(self.names)
        limits = torch.full((width,), config.top_speed or math.inf, device=device)
        limits[2:] /= frame.radius if frame else 1
        compass = tuple(frame.quaternion[::3]) if frame and config.frame == "world" else ()
        # Some simulations keep a command for an episode, and others change it as often as a controller may.
        holds = torch.logspace(0, math.log10(min(1, SHORTEST_HOLD / env.time_limit)), env.size, device=device)
        holds *= env.time_limit / config.action_repeat
        self.commands = Commands(holds, limits, compass, config.turning, generator)

        self.told = list(range(env.state.shape[1], env.state.shape[1] + width))
        actor = Inputs(seen + self.told, device, frame)
        critic = Inputs(seen + self.told + [column + width for column in self.told], device, frame)
        noise = Gaussian(config.first_noise, config.last_noise, config.noise_memory)
        settings = part_of(config, PPOConfig)._replace(discount=self.discount)
        self.learner = PPO(Architecture(actor, critic, len(collector.low)), noise, settings, generator)
        last = len(actor.terms.columns)
        for network in self.learner.networks:
            network.weights[0][:, last - width : last].detach().mul_(EMPHASIS)

        costs = part_of(config, CostConfig)._replace(fall_penalty=config.fall_penalty / config.action_repeat)
        self.shaping = shaping_terms(costs, env)
        self.scale = RewardScale()
        self.mean = torch.zeros(env.size, width, device=device)
        self.falls = torch.zeros((), device=device)

    def run(self, provenance: Provenance, log: Log) -> Steerable:
        collector = self.collector
        env = collector.env
        commands = self.commands
        gather = partial(self._gather, provenance)
        with torch_threads():
            if not self.learner.actor_inputs.normaliser.count:
                self._warm_up()
                self.learner.update_normalisers(gather(self.learner.behaviour(0), 0)[0])
            train(self.learner, env, collector.budget, gather, self.span, self.config.draft, log)
        policy = self.learner.freeze(collector.low, collector.high)
        after_observation = [*range(self.told[0]), *range(env.observation_size, env.observation_size + len(self.told))]
        policy = replace(policy, terms=policy.terms.within(after_observation))
        heading = commands.compass, commands.turning, tuple(commands.front.tolist())
        return Steerable(policy, commands.candidates(), commands.learned, *heading)

    def _warm_up(self) -> None:
        """See how fast noise alone moves it."""
        stagger(self.collector.env)
        self.commands.plan(self.config.rollout_steps, 0, 0)
        velocity = self._velocity(self._play(self.learner.behaviour(0)))
        self.commands.jitter = velocity.square().mean((0, 1)).sqrt().clamp_min(1e-9)
        self.commands.plan(1, 0, 0, not self.config.ahead, afresh=True)

    def _play(self, behaviour: Behaviour) -> Rollout:
        steps = (slice(step, step + 1) for step in count())

        def act(state: Tensor) -> Tensor:
            return behaviour(torch.cat([state, self.commands(state[:, None], next(steps))[:, 0]], 1))

        return self.collector.collect(act, self.config.rollout_steps, self.config.action_repeat)

    def _velocity(self, rollout: Rollout) -> Tensor:
        env = self.collector.env
        if env.orientation:
            moves = own_moves(env, rollout.state, rollout.next_state)
        else:
            moves = (rollout.next_state - rollout.state)[..., self.moving]
        return moves / (self.config.action_repeat * (env.control_period or 1))

    def _gather(self, provenance: Provenance, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        budget = self.collector.budget
        config = self.config
        commands = self.commands
        horizon = 1 / (1 - self.discount)
        episode = self.collector.env.time_limit / config.action_repeat
        # Tracking from the start would teach a steady body to freeze, since every attempt at a gait strays.
        strictness = min(max((progress / config.pushing - 1) / BLEND, 0), 1) if config.pushing else 1
        switched = commands.plan(config.rollout_steps, progress, strictness, strictness if config.ahead else 1)
        if config.bumps:
            chance = torch.rand(len(switched), generator=commands.generator, device=switched.device)
            rate = strictness * config.bumps * config.rollout_steps * config.action_repeat
            self.collector.env.bump((chance < rate).cpu())
        rollout = self._play(behaviour)
        command, next_command = commands(rollout.state), commands(rollout.next_state)
        velocity = self._velocity(rollout)
        swaying = max(1, SWAYING * horizon)
        before, after = averaged(velocity, rollout.done, self.mean, swaying)
        self.mean = after[:, -1] * ~rollout.done[:, -1:]
        commands.observe(next_command, after, switched | rollout.done, min(horizon, episode / 3))
        if commands.compass and not config.forwards:
            commands.follow(after)

        unit = commands.jitter if config.standardise and not self.radius else 1
        tracked = tracking(command / unit, before / unit, after / unit, swaying, self.radius)
        earned = pushing(command / unit, velocity / unit, self.radius).lerp(tracked, strictness)
        rollout, terms = paid(rollout, {TERM: self.scale(earned) / CARE**progress}, self.shaping, self.discount)
        provenance.add(terms)
        self.falls = self.falls.lerp(rollout.terminated.float().mean() * episode, 0.05)
        if budget.may_stretch and UP_BY < budget.progress < 1.1 * UP_BY and self.falls > MOSTLY_UP:
            budget.stretch(UP_BY)
        diagnostics: Diagnostics = {f"reward/{name}": term.mean() for name, term in terms.items()}
        diagnostics |= {"unscaled_reward": earned.mean(), "falls": self.falls}
        diagnostics["top_speed"] = commands.speeds[:, -1 if commands.compass else 0].max()
        return rollout._replace(
            state=torch.cat([rollout.state, command, before], -1),
            next_state=torch.cat([rollout.next_state, next_command, after], -1),
            truncated=rollout.truncated | torch.nn.functional.pad(switched[:, 1:], (0, 1)),  # as if each went on
        ), diagnostics


def _names(env: BatchEnv, moving: list[int]) -> list[str]:
    if env.orientation:
        return ["forward", "leftward", "anticlockwise"]
    axes = "xy"[: len(moving)] if env.position_columns else [env.column_names[column] for column in moving]
    return [f"velocity of {axis}" for axis in axes]
