"""What every job does: train with checkpoints, evaluate the export, and register it, all within one MLflow run."""

import io
import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.jobs.checkpoints import Checkpoint, checkpoint_for
from wurl.pipeline.jobs.environments import carry_robot, relocated, with_model_files
from wurl.pipeline.jobs.fingerprints import fingerprint
from wurl.pipeline.jobs.links import UNLINKED, Links
from wurl.pipeline.jobs.progress import Monitor, Point, stderr
from wurl.pipeline.jobs.promotion import check_requirements, promote
from wurl.pipeline.report import page, plots
from wurl.registry import bundles, exports, robots
from wurl.registry.references import exact
from wurl.registry.store import Store, StoreError, store_failures
from wurl.skills.config.options import Running, Training
from wurl.skills.envs.base import BatchEnv, named_columns
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.rollout import Rollout
from wurl.skills.envs.survey import resolved
from wurl.skills.evaluation.trajectories import Trace, thinned, typical_episode
from wurl.skills.training import snapshots
from wurl.skills.training.budget import Budget
from wurl.skills.training.hardware import torch_threads

CHECKPOINT_SECONDS = 45
NO_CLIPS = "wurl report adds the clips."
ROUTE_POINTS = 200

Step = Callable[..., Any]  # step(name, function, *arguments) runs one part of a job, perhaps as a Prefect task


def directly(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


class Job(ABC):
    """Making one checks its config and trains nothing."""

    kind: ClassVar[str]
    metric: str  # of the learning curve
    score = "return"  # which the progress bar ends on
    model: Any

    def __init__(self, config: Training, loop: Any, inputs: Any) -> None:
        """`loop` holds all the state of training. `inputs` is whatever else the result depends on, as JSON."""
        assert config.name
        self.config = config
        self.name = config.name
        self.loop = loop
        self.fingerprint = fingerprint(config, inputs)
        self.budget: Budget = loop.budget
        self.store = Store(config.experiment)
        self.store.check_name(self.name, self.kind)
        check_requirements(config.require, self.kind)
        self.curve: list[Point] = []
        self.sent = 0  # points of the curve
        self.trained = False
        self.saved_at = time.monotonic()

    @classmethod
    def resolve(cls, options: Any) -> Training:
        """The full config for what a user gave."""
        return resolved(options)

    @abstractmethod
    def train(self, step: Step, monitor: Monitor) -> None:
        """Carry on from wherever `loop` is."""

    @abstractmethod
    def evaluate(self) -> None:
        """Export `model`, score that export, and check it against torch."""

    def close(self) -> None:
        self.loop.env.close()

    @classmethod
    def prepare(cls, options: Running, **changes: Any) -> "Job":
        """The job for these options, resolved against the environment as it is now."""
        config = cls.resolve(options.parse(relocated(options.given())))
        pinned = with_model_files(config.model_dump(mode="json"), robots.pinned)  # copies that cannot change
        return cls(config.parse(pinned | changes))  # type: ignore[call-arg]

    @classmethod
    def check(cls, options: Running) -> None:
        """Raise what `execute` would before it trains, at the cost of a few simulations."""
        cls.prepare(options, simulations=2).close()

    @classmethod
    def execute(cls, options: Running, step: Step = directly, links: Links = UNLINKED, reuse: bool = False) -> Result:
        """With `reuse`, a version that this very command registered is the result."""
        with store_failures(), checkpoint_for(options) as checkpoint:
            job = cls.prepare(_as_first_meant(options, checkpoint))
            if reuse and options.resume and (done := job.store.made_by(job.name, job.fingerprint)):
                job.close()
                return job._result(job.store.load(done)) | {"reused": True}
            with job._running(checkpoint, links):
                with Monitor(job.metric, job.budget, job.curve, job._send) as monitor:
                    monitor.label(job.name)
                    job.train(step, monitor)
                    job._save(last=True)
                    monitor.label(f"{job.name}, evaluating")
                    with torch_threads(few=False):
                        step("evaluate", job.evaluate)
                    monitor.label(job.name)
                    monitor.finish(job.score, job.model.metadata["scores"][job.score])
                job._send(job.curve)
                result = step("register", job._register)
        return promote(result, job.config.require, job.config.alias)

    @contextmanager
    def _running(self, checkpoint: Checkpoint, links: Links) -> Iterator[None]:
        self.checkpoint = checkpoint
        self.file = f"progress-{self.fingerprint}.pt"
        self._resume()

        def at_rest() -> None:
            if time.monotonic() > self.saved_at + CHECKPOINT_SECONDS:
                self._save()
                links.check_still_wanted(self.store)

        self.budget.at_rest = at_rest
        try:
            with store_failures(), links.run(self.store, self.name, self.config.model_dump(mode="json")) as self.run_id:
                yield
        except StoreError as error:
            if not self.trained:
                raise
            raise WurlError(f"{error}. The training is saved: the same command will register it") from error

    def _resume(self) -> None:
        if not (content := self.checkpoint.read(self.file)):
            return
        notes = snapshots.load(self.loop, io.BytesIO(content))
        self.curve += notes["curve"]
        stderr.print(f"Resuming after {self.budget.steps:,} steps; --resume false would start again")

    def _save(self, last: bool = False) -> None:
        snapshot = io.BytesIO()
        snapshots.save(self.loop, snapshot, {"curve": self.curve})
        try:
            self.checkpoint.write(self.file, snapshot.getvalue(), last)
            self.trained = last
        except OSError as error:
            stderr.print(f"Cannot write a checkpoint to {self.checkpoint.folder} ({error.strerror}); going on")
        self.saved_at = time.monotonic()

    def _send(self, curve: list[Point]) -> None:
        self.store.log(self.run_id, curve[self.sent :])
        self.sent = len(curve)

    def _record(self, trace: Trace, observation: np.ndarray, **metadata: Any) -> None:
        """Add the scores and the rest to the model, and draw the paths [skills, episodes, time, d]."""
        model = bundles.annotated(self.model, example=bundles.example(self.model, observation.tolist()), **metadata)
        carry_robot(model)
        self.model = exports.bare(model)
        final = metadata["scores"] | {"training_steps": self.budget.steps, "training_seconds": self.budget.seconds}
        self.store.log(self.run_id, [(name, value, self.budget.steps) for name, value in final.items()])
        figure = plots.trajectories(trace.paths, plots.place(self.model.metadata), self.model.headline, trace.axes)
        self.store.client.log_figure(self.run_id, figure, "trajectories.png")
        self.store.client.log_text(self.run_id, page.render(self.model, self.name, [], NO_CLIPS), page.FILE)

    def _record_task(
        self,
        env: BatchEnv,
        scores: dict[str, float],
        rollout: Rollout,
        chosen: np.ndarray | None = None,
        **metadata: Any,
    ) -> None:
        """`chosen` [episodes, time] holds the skills that a controller ran."""
        paths, axes = Trace.of(env, rollout, list(range(env.observation_size)))
        typical = typical_episode(paths)
        paid = (name for name, value, _ in self.curve if value and name.startswith("reward/"))
        metadata["reward_terms"] = [name.removeprefix("reward/") for name in dict.fromkeys(paid)]
        metadata |= {"route": thinned(paths[typical], ROUTE_POINTS), "axes": axes}
        if isinstance(env, Navigation):
            metadata["goal_radius"] = env.radius
        elif (goal := named_columns(env, "desired_goal")) and env.position_columns:
            metadata["goals"] = [rollout.state[typical, 0, goal[: len(env.position_columns)]].tolist()]
        if chosen is not None:
            beside = np.where(np.isfinite(paths[typical, :, :1]), np.append(chosen[typical], 0)[:, None], np.nan)
            skills = len(self.model.metadata["skills"])
            metadata["route_skills"] = [int(at) if at < skills else None for (at,) in thinned(beside, ROUTE_POINTS)]
        observation = rollout.state[0, 0, : env.observation_size].numpy()
        self._record(Trace(paths[None], axes), observation, scores=scores, **metadata)

    def _add_files(self, folder: Path) -> None:
        """Whatever a version holds beyond its model."""
        (folder / "config.json").write_text(json.dumps(self.config.model_dump(mode="json"), indent=2))
        exports.write_private(self.model, folder)

    def _register(self) -> Result:
        self.model.origin = self.store.register(self.name, self.run_id, self.model, self._add_files, self.fingerprint)
        return self._result(self.model)

    def _result(self, model: Any) -> Result:
        run = self.store.client.get_run(self.store.run_of(str(model.origin)))
        steps, seconds = (run.data.metrics[f"training_{name}"] for name in ("steps", "seconds"))
        spent = {"run_id": run.info.run_id, "steps": int(steps), "seconds": seconds}
        return model.summary("") | asdict(model.origin) | spent


def _as_first_meant(options: Running, checkpoint: Checkpoint) -> Running:
    """The options with each name or alias replaced by the version that it meant when the run began."""
    given = options.given()

    def look_up() -> dict[str, str]:
        names = [name for name in ("library", "demos") if name in given]
        if "demos" in given and os.path.lexists(given["demos"]):  # such a file or folder comes before a version
            names.remove("demos")
        return {name: version for name in names if (version := exact(given[name]))}

    versions = checkpoint.remember("references", look_up, holds=lambda first: all(map(exact, first.values())))
    return options.parse(given | versions)


def first_observations(env: BatchEnv, rollout: Rollout) -> np.ndarray:
    return rollout.state[rollout.in_first_episode][:, : env.observation_size].numpy()
