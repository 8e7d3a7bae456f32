"""Finding the skills' observation within a task's, by giving both environments the same actions."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import torch
from torch import Tensor

from wurl.hrl.library import Interface, match_columns
from wurl.skills.config.environments import NAVIGATION
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.catalog import make_env
from wurl.skills.models.frozen import scale_action
from wurl.skills.training.collector import collect

SIMULATIONS = 16
STEPS = 8
LEAD = 0.1  # in mean correlation, of the best run of columns over any other

Place = tuple[str, dict[str, Any]]  # an environment's id and its arguments


def interface_of(place: Place) -> Interface:
    with closing(make_env(*place, 1, 0)) as env:
        return Interface(env.column_names[: env.observation_size], env.declared_actions)


def task_columns(skills: Interface, home: Place | None, task: Place, given: Sequence[int]) -> list[int]:
    """`home` is the library's own environment, if that may be run."""

    def trial(firsts: list[int]) -> int | None:
        if task[0] == NAVIGATION:  # its body's observation comes first
            return 0
        if home is None:
            return None
        own, other = _responses(home), _responses(task)
        if own.shape[1] != len(skills.names):  # it has changed since
            return None
        moves = own.any(0)
        fits = torch.stack([(own * other[:, first : first + len(moves)]).sum(0)[moves].mean() for first in firsts])
        best, second = fits.topk(2).values
        return firsts[int(fits.argmax())] if best > second.clamp_min(0) + LEAD else None

    return match_columns(skills, interface_of(task), given, trial)


def _responses(place: Place) -> Tensor:
    """Each column's changes [steps, columns] under the same random actions, centred and of length 1 or 0."""
    generator = torch.Generator().manual_seed(0)
    with closing(make_env(*place, SIMULATIONS, 0)) as env:
        rollout = collect(env, lambda _: _random_actions(env, generator), STEPS)
    changes = (rollout.next_state - rollout.state)[..., : env.observation_size].flatten(0, 1).double()
    return torch.nn.functional.normalize(changes - changes.mean(0), dim=0)


def _random_actions(env: BatchEnv, generator: torch.Generator) -> Tensor:
    low, high = torch.tensor(env.action_space.low), torch.tensor(env.action_space.high)
    return scale_action(2 * torch.rand(env.size, len(low), generator=generator) - 1, low, high).clamp(low, high)
