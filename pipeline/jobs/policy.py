"""Learning one policy by ES, TRPO or imitation."""

import hashlib

from wurl.pipeline.jobs.base import Job, Step, first_observations
from wurl.pipeline.jobs.demonstrations import load_demos
from wurl.pipeline.jobs.fingerprints import identity
from wurl.pipeline.jobs.progress import Monitor, stderr
from wurl.registry import bundles
from wurl.skills.config.guided import Guided
from wurl.skills.evaluation.returns import judge_policy, score_policy
from wurl.skills.guided.trainers import TRAINERS, Imitation, Trainer


class PolicyJob(Job):
    kind = "policy"
    config: Guided
    loop: Trainer

    def __init__(self, config: Guided) -> None:
        trainer = TRAINERS[type(config)](config)
        inputs = identity(config.env, config.env_kwargs)
        self.metric = trainer.metric
        self.demo_lengths = []
        if isinstance(trainer, Imitation):
            demos = load_demos(trainer.config, trainer.env)
            trainer.follow(demos)
            self.demo_lengths = demos.lengths.tolist()
            inputs += [hashlib.sha256(field.numpy().tobytes()).hexdigest() for field in demos]
        super().__init__(config, trainer, [inputs, trainer.embedding.identity])

    def train(self, step: Step, monitor: Monitor) -> None:
        if lengths := self.demo_lengths:
            stderr.print(f"Demonstrations: {len(lengths)}, of {min(lengths)} to {max(lengths)} steps")
        self.policy = step(self.config.method, self.loop.train, monitor.log)

    def evaluate(self) -> None:
        config = self.config
        env = self.loop.env
        self.model = bundles.build_policy(self.policy, config, env)
        scores, rollout = score_policy(self.model.act, config.env, config.env_kwargs, config.seed, config.episodes)
        bundles.check_policy(self.model, self.policy, first_observations(env, rollout))
        self._record_task(env, scores, rollout, **judge_policy(rollout, config.env, config.env_kwargs, config.seed))
