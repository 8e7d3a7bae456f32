"""The one place that knows about resets."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from wurl.skills.envs.base import CPU, BatchEnv
from wurl.skills.envs.columns import feature_columns, visible_columns
from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.frozen import Frozen, scale_action
from wurl.skills.training.budget import Budget

Policy = Callable[[Tensor], Tensor]


@torch.no_grad()
def collect(
    env: BatchEnv,
    policy: Policy,
    steps: int,
    to_env: Callable[[Tensor], Tensor] = lambda action: action,
    end_at_falls: bool = False,
    device: torch.device | None = None,
) -> Rollout:
    """Step every simulation `steps` times. The policy's own actions are stored, and `to_env` of them applied.

    The policy and the result are on `device`. If the environment is not, a step waits for one copy: its action.
    """
    device = device or env.device
    transitions = []
    for _ in range(steps):
        state = env.state
        action = policy(state.to(device, non_blocking=True))
        outcome = env.step(to_env(action).to(env.device))
        if end_at_falls:
            outcome = outcome._replace(terminated=outcome.terminated | outcome.fallen)
        transitions.append((state, action, env.state, *outcome))
        env.reset(outcome.terminated | outcome.truncated)
    return Rollout(*(torch.stack(field, 1).to(device, non_blocking=True) for field in zip(*transitions, strict=True)))


def collect_episodes(env: BatchEnv, policy: Policy, device: torch.device | None = None) -> Rollout:
    """Step until every simulation has finished the episode that it has just begun."""
    parts = []
    finished = env.never.to(device or env.device)
    for start in range(0, env.time_limit, 25):
        parts.append(collect(env, policy, min(25, env.time_limit - start), device=device))
        finished = finished | parts[-1].done.any(1)
        if finished.all():
            break
    return Rollout(*(torch.cat(field, 1) for field in zip(*parts, strict=True)))


def stagger(env: BatchEnv) -> None:
    """Cut the first episodes short by different amounts, so that every later rollout covers all phases of one."""
    env.reset()
    golden_ratio_steps = torch.arange(env.size, device=env.device) * 0.618034 % 1  # even within any run of rows
    env.age = (golden_ratio_steps * env.time_limit).long()


def held(behaviour: Policy, steps: int) -> Policy:
    """Each action for so many steps."""
    waiting: list[Tensor] = []

    def act(state: Tensor) -> Tensor:
        if not waiting:
            waiting.extend([behaviour(state)] * steps)
        return waiting.pop()

    return act


def in_strides(rollout: Rollout, steps: int) -> Rollout:
    """One transition for every so many, which stops short where an episode ends among them."""
    done = rollout.done.unflatten(1, (-1, steps))
    last = torch.where(done.any(2), done.int().argmax(2), steps - 1)
    last += torch.arange(0, rollout.done.shape[1], steps, device=last.device)
    rows = torch.arange(len(last), device=last.device)[:, None]
    return Rollout(rollout.state[:, ::steps], *(field[rows, last] for field in rollout[1:]))


class Collector:
    """Rollouts for training: actions around [-1, 1], on the learner's device, counted against the budget."""

    def __init__(
        self,
        env: BatchEnv,
        budget: Budget,
        features: str | Sequence[int],
        ignore: Sequence[int],
        *,
        device: torch.device = CPU,
        end_at_falls: bool = False,
        rewarded: bool = False,
        swing: float = 0,
    ) -> None:
        self.env = env
        self.budget = budget
        self.device = device
        self.end_at_falls = end_at_falls
        actions = env.working_range(swing) if swing else env.action_space
        self.low, self.high = (torch.as_tensor(end, device=device) for end in (actions.low, actions.high))
        columns = feature_columns(env, features)
        self.feature_columns = torch.tensor(columns, device=device)
        self.visible = visible_columns(env, ignore)
        self.used = sorted({*self.visible, *columns})
        env.observe_only(self.used, rewarded)

    def features(self, state: Tensor) -> Tensor:
        return state.to(self.device).index_select(-1, self.feature_columns)

    def to_env(self, action: Tensor) -> Tensor:
        return scale_action(action, self.low, self.high).clamp(self.low, self.high)

    def collect(self, behaviour: Policy, steps: int, repeat: int = 1) -> Rollout:
        """Carry on from where the simulations are. A transition is one action, held for `repeat` steps."""
        self.budget.steps += steps * repeat * self.env.size
        rollout = collect(
            self.env, held(behaviour, repeat), steps * repeat, self.to_env, self.end_at_falls, self.device
        )
        return in_strides(rollout, repeat) if repeat > 1 else rollout

    def play(self, policy: Policy) -> tuple[Tensor, Tensor]:
        """An episode's length from a fresh start: features [simulations, time, d], and the share before any fall."""
        self.env.reset()
        self.budget.steps += self.env.time_limit * self.env.size
        rollout = collect(self.env, policy, self.env.time_limit, device=self.device)
        upright = (rollout.fallen & self.end_at_falls).cumsum(1) == 0
        return self.features(rollout.next_state), upright.float().mean(1)

    def play_skills(self, skills: Frozen) -> tuple[Tensor, Tensor]:
        """The same, each skill in an equal run of simulations: features [k, episodes, time, d], and shares [k]."""
        paths, upright = self.play(lambda state: skills(state.unflatten(0, (len(skills), -1))).flatten(0, 1))
        return paths.unflatten(0, (len(skills), -1)), upright.view(len(skills), -1).mean(1)
