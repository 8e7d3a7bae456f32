"""Playing every skill from the same starts."""

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.evaluation.trajectories import Act, as_policy
from wurl.skills.rewards.sketches import resample
from wurl.skills.training.collector import collect_episodes

NUDGE = 0.005  # of an action's range
SAMPLE = 256  # observations on which most skills already differ


class SharedStarts:
    """A batch in which each skill owns an equal run of rows. Episode e is the same for every skill, in every play."""

    def __init__(self, env: BatchEnv, skills: int) -> None:
        self.env = env
        self.skills = skills
        self.episodes = env.size // skills
        self.row_skills = np.arange(skills).repeat(self.episodes)
        self.row_episodes = np.tile(np.arange(self.episodes), skills)
        self.rng_state = env.rng.bit_generator.state

    def play(self, act: Act, jolted: bool = False) -> Rollout:
        """If `jolted`, each row first takes a random action of its own, which tells nothing of its skill."""
        env = self.env
        self._start()
        if jolted:
            space = env.action_space
            jolts = env.rng.uniform(space.low, space.high, (env.size, *space.shape))
            outcome = env.step(torch.from_numpy(jolts).float())
            env.reset(outcome.terminated | outcome.truncated)
        rollout = collect_episodes(env, as_policy(env, act, self.row_skills))
        rows = self._originals(act, rollout)[self.row_skills] * self.episodes + self.row_episodes
        return Rollout(*(field[rows] for field in rollout))

    def play_nudged(self, act: Act, bounds: spaces.Box) -> Rollout:
        """The episodes of near copies of the skills."""
        self._start()
        policy = as_policy(self.env, act, self.row_skills)
        low, high = torch.tensor(bounds.low), torch.tensor(bounds.high)
        signs = self.env.rng.choice([-1, 1], (self.episodes, len(low)))[self.row_episodes]
        nudges = torch.from_numpy(signs) * NUDGE * (high - low)
        return collect_episodes(self.env, lambda state: (policy(state) + nudges).clamp(low, high))

    def _start(self) -> None:
        self.env.rng.bit_generator.state = self.rng_state
        self.env.reset_like(self.row_episodes)

    def _originals(self, act: Act, rollout: Rollout) -> np.ndarray:
        """For each skill, the first whose episodes it would have played action for action.

        A copy is given those episodes, so neither rounding nor noise that no seed reaches can set the two apart.
        """

        def actions(observations: Tensor, skill: int) -> np.ndarray:
            return act(observations.numpy(), np.full(len(observations), skill))

        live = rollout.in_first_episode
        observations = rollout.state[live][:, : self.env.observation_size]
        sample = resample(observations, SAMPLE)
        own = observations.split(live.reshape(self.skills, -1).sum(1).tolist())
        firsts: dict[bytes, int] = {}
        originals = np.arange(self.skills)
        for skill in range(self.skills):
            first = firsts.setdefault(actions(sample, skill).tobytes(), skill)
            if first != skill and np.array_equal(actions(own[first], first), actions(own[first], skill)):
                originals[skill] = first
        return originals
