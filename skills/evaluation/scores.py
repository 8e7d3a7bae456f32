"""How far apart, how recognisable and how safe to switch a library's skills are, on fresh noiseless episodes."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.skills.config.environments import record
from wurl.skills.config.options import HELD_OUT
from wurl.skills.envs.base import named_columns
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import feature_columns
from wurl.skills.envs.rollout import Rollout
from wurl.skills.evaluation.cards import Card, behaviour_card, neighbour_cards, rounded
from wurl.skills.evaluation.distances import Visits, distances, twins
from wurl.skills.evaluation.dsr import success_rate
from wurl.skills.evaluation.standing import without_idle_headings
from wurl.skills.evaluation.starts import SharedStarts
from wurl.skills.evaluation.switching import CHAINS, chain, usual_strides
from wurl.skills.evaluation.trajectories import Act, Trace, fall_rate
from wurl.skills.evaluation.verdicts import Verdict, constant_actions, library_verdict, unless_it_breaks
from wurl.skills.rewards.sketches import resample

EPISODES = 10  # of each skill, at least
CHEAP_EPISODES = 600  # in all, where they cost next to nothing: one stray episode in three held out sways the DSR
COVERAGE_EPISODES = 48


class Evaluation(NamedTuple):
    scores: dict[str, float]
    constant_actions: dict[str, float]  # their scores on the same episodes
    verdict: Verdict
    cards: list[Card]
    distances: Tensor  # exact W1 [skills, skills]
    trace: Trace  # [skills, episodes, time, d]
    observations: np.ndarray  # some that the skills met

    @property
    def metadata(self) -> dict[str, Any]:
        return {
            "scores": self.scores,
            "constant_actions": self.constant_actions,
            **self.verdict._asdict(),
            "skills": self.cards,
            "distances": [list(map(rounded, row)) for row in self.distances.tolist()],
            "axes": self.trace.axes,
        }


class Played(NamedTuple):
    rollout: Rollout
    visits: Visits
    distances: Tensor
    scores: dict[str, float]


def evaluate(
    act: Act,
    skills: int,
    env_id: str,
    env_kwargs: dict[str, Any],
    features: str | Sequence[int],
    episode_steps: int,
    seed: int,
    episodes: int | None = None,
    bounds: tuple[Tensor, Tensor] | None = None,
    position: Any = None,
) -> Evaluation:
    """`bounds` are the lowest and the highest action of the skills, where those are not the environment's."""
    seed += HELD_OUT
    episodes = episodes or max(EPISODES, CHEAP_EPISODES // skills if record(env_id).tensors else 0)
    size = skills * max(episodes, _coverage_episodes(skills))
    make = partial(make_env, env_id, env_kwargs, features=features, position=position)
    with closing(make(size, seed, at_most=episode_steps)) as env:
        usable = spaces.Box(bounds[0].cpu().numpy(), bounds[1].cpu().numpy()) if bounds else env.action_space
        columns = feature_columns(env, features)
        starts = SharedStarts(env, skills)
        library = _play(starts, act, columns, seed, usable)
        constants = constant_actions(usable if env.choices is None else env.choices, skills)
        control = library._replace(scores={})  # failing that, the library is its own yardstick
        with unless_it_breaks():
            control = _play(starts, lambda _, skill: constants[skill], columns, seed)

    rollout = library.rollout
    # Skills in the body's frame keep no course in the world's, so their strides are their own motion.
    travel = named_columns(env, "motion") if features == "motion" else list(env.position_columns)
    with closing(make(CHAINS, seed + 1)) as chains:
        chained = chain(chains, act, travel, usual_strides(rollout, skills, travel))
    scores = library.scores | {"chaining_fall_rate": chained.fall_rate}
    alike = twins(library.visits, library.distances, control.visits, control.distances)
    verdict = library_verdict(scores, control.scores, library.visits.reach(), control.visits.reach(), alike)

    paths, axes = Trace.of(env, rollout, columns)
    paths = paths.reshape(skills, -1, *paths.shape[1:])
    cards = neighbour_cards(library.visits, library.distances, alike)
    for skill, card in enumerate(cards):
        own = Rollout(*(field.chunk(skills)[skill] for field in rollout))
        card |= behaviour_card(env, own, paths[skill], usable)
        card["after"] = [None if np.isnan(start) else round(start, 2) for start in chained.starts[skill].tolist()]
    observations = resample(rollout.next_state[rollout.in_first_episode], 1024)[:, : env.observation_size]
    trace = Trace(paths, axes)
    return Evaluation(
        scores, control.scores, verdict, without_idle_headings(cards), library.distances, trace, observations.numpy()
    )


def _play(starts: SharedStarts, act: Act, columns: list[int], seed: int, bounds: spaces.Box | None = None) -> Played:
    """With their `bounds`, skills may be nudged to see how much of their distances is chaos."""
    skills = starts.skills
    rollout = starts.play(act)
    visits = Visits.of(rollout, skills, columns)
    nudged = (lambda: Visits.of(starts.play_nudged(act, bounds), skills, columns)) if bounds else None
    apart = distances(visits, nudged)
    nearest = apart.clone().fill_diagonal_(torch.inf).amin(1)
    # With one start, the classifier's held-out episodes would be its training ones.
    one_start = (rollout.state[:, 0] == rollout.state[0, 0]).all()
    varied = Visits.of(starts.play(act, jolted=True), skills, columns) if one_start else visits
    scores = {
        "nearest_wd": nearest.mean().item(),
        "closest_pair_wd": nearest.min().item(),
        "all_pairs_wd": apart.sum().item() / (skills * (skills - 1)),
        "dsr": success_rate(varied.features, varied.live, seed),
        "fall_rate": fall_rate(rollout),
    }
    if position := list(starts.env.position_columns):
        _, places, live = (field[:, : _coverage_episodes(skills)] for field in Visits.of(rollout, skills, position))
        scores["coverage"] = len(places[live].floor().unique(dim=0))
    return Played(rollout, visits, apart, scores)


def _coverage_episodes(skills: int) -> int:
    return max(1, round(COVERAGE_EPISODES / skills))
