"""Where a task's goal is a command: a copy of the steerable network is told it, and learns on in the task."""

import torch
from torch import Tensor

from wurl.hrl.controller import Trained
from wurl.hrl.repertoire import Source, commanded_to_goal, repertoire_of
from wurl.skills.config.options import ControllerTraining, Pretraining
from wurl.skills.discovery.places import PlaceSteering
from wurl.skills.discovery.provenance import Provenance
from wurl.skills.envs.base import named_columns
from wurl.skills.envs.catalog import make_env
from wurl.skills.evaluation.returns import episode_returns, successes
from wurl.skills.learners.base import Diagnostics
from wurl.skills.models.frozen import Frozen, Terms
from wurl.skills.models.state import Stateful
from wurl.skills.training.budget import Budget
from wurl.skills.training.collector import Collector, collect_episodes
from wurl.skills.training.loop import Log, no_log

TRIALS = 3  # episodes in each simulation


class GoalTraining(Stateful):
    """`places` is the config of a library for this task, which says how such a network learns."""

    saved = ("steering", "first", "env", "budget", "generator")

    def __init__(self, config: ControllerTraining, source: Source, places: Pretraining) -> None:
        assert config.task
        assert source.steerable
        self.config = config
        self.budget = Budget(config.steps, config.minutes, config.overtime)
        self.generator = torch.Generator().manual_seed(config.seed)
        self.env = self.task = make_env(config.task, config.task_kwargs, config.simulations, config.seed, aside=True)
        columns = list(config.skill_columns)
        self.skills = repertoire_of(source, columns, self.task, 0, False)
        self.start = commanded_to_goal(source.steerable, columns, self.task)
        self.first = torch.empty(0)  # how well that does

        self.goal = named_columns(self.task, "desired_goal")
        seen = set(self.start.terms.read) - set(self.goal)
        unseen = [column for column in range(self.task.observation_size) if column not in seen]
        collector = Collector(self.task, self.budget, "achieved_goal", unseen, end_at_falls=True, rewarded=True)
        hidden = tuple(bias.shape[2] for bias in self.start.biases[:-1])
        own = config.model_dump(include={"learning_rate", "epochs", "batch", "discount"})
        places = places.model_copy(update=own | {"hidden": hidden, "action_repeat": config.horizon})
        self.steering = PlaceSteering(places, collector, 1, self.generator, self.start)

    def train(self, log: Log = no_log) -> Trained:
        with self.budget.running():
            if not len(self.first):
                self.first = self._trial(self.start, log)
                if self.first[0] < 1 and self.budget.may_stretch:
                    self.budget.allowed_steps = self.budget.most_steps
            policy = self.start
            if self.steering.span.start is not None or self.budget.progress < 1:
                learned = self.steering.run(Provenance(), log).policy
                learned.terms = learned.terms.within([*range(self.task.observation_size), *self.goal])
                policy = learned if self._trial(learned, log).tolist() > self.first.tolist() else policy
        self.env.close()
        policies = self.skills.policies.followed_by(policy)
        extra = {"command": "desired_goal", "learned_on": policy is not self.start}
        return Trained(_always_last(len(policies)), policies, [extra])

    def _trial(self, policy: Frozen, log: Log) -> Tensor:
        """The success rate and the mean return, always from the same starts."""
        task = self.task
        state = task.rng.bit_generator.state
        task.rng.bit_generator.state = type(task.rng.bit_generator)(self.config.seed).state
        played = []
        for _ in range(TRIALS):
            task.reset_like(torch.arange(task.size).numpy())
            rollout = collect_episodes(task, lambda state: policy(state[None])[0]).checked()
            self.budget.steps += rollout.done.numel()
            played.append(torch.stack([successes(rollout).nan_to_num(0).mean(), episode_returns(rollout).mean()]))
        task.rng.bit_generator.state = state
        success, earned = scores = torch.stack(played).mean(0)
        diagnostics: Diagnostics = {"return": earned, "success_rate": success}
        log(diagnostics)
        return scores


def _always_last(count: int) -> Frozen:
    scores = torch.eye(count)[-1]
    bound = torch.full((count,), torch.inf)
    return Frozen(
        Terms.of([0]), torch.zeros(1, 1, 1), (torch.zeros(1, 1, count),), (scores[None, None],), -bound, bound
    )
