"""The one place that knows about resets."""

from collections.abc import Callable

import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout


@torch.no_grad()
def collect(
    env: BatchEnv,
    policy: Callable[[Tensor], Tensor],
    steps: int,
    to_env: Callable[[Tensor], Tensor] = lambda action: action,
    end_at_falls: bool = False,
) -> Rollout:
    """Step every simulation `steps` times. The policy's own actions are stored, and `to_env` of them applied."""
    transitions = []
    for _ in range(steps):
        state = env.state
        action = policy(state)
        outcome = env.step(to_env(action))
        if end_at_falls:
            outcome = outcome._replace(terminated=outcome.terminated | outcome.fallen)
        transitions.append((state, action, env.state, *outcome))
        env.reset(outcome.terminated | outcome.truncated)
    return Rollout(*(torch.stack(field, 1) for field in zip(*transitions, strict=True)))


def collect_episodes(env: BatchEnv, policy: Callable[[Tensor], Tensor]) -> Rollout:
    """Step until every simulation has finished the episode that it has just begun."""
    parts, finished = [], env.never
    for start in range(0, env.time_limit, 25):
        parts.append(collect(env, policy, min(25, env.time_limit - start)))
        if (finished := finished | parts[-1].done.any(1)).all():
            break
    return Rollout(*(torch.cat(field, 1) for field in zip(*parts, strict=True)))


def check_rewards(rollout: Rollout, source: str) -> Rollout:
    if not rollout.reward.isfinite().all():
        raise WurlError(f"{source} returned a reward of NaN or infinity")
    return rollout


def stagger(env: BatchEnv) -> None:
    """Cut the first episodes short by different amounts, so that every later rollout covers all phases of one."""
    env.reset()
    golden_ratio_steps = torch.arange(env.size, device=env.device) * 0.618034 % 1  # even within any run of rows
    env.age = (golden_ratio_steps * env.time_limit).long()
