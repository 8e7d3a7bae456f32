"""The steps of each flow, free of Prefect. Making a job checks its options and trains nothing."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wurl.hrl.controller import MetaTraining
from wurl.hrl.library import check_task
from wurl.pipeline import plots
from wurl.pipeline.demonstrations import load_demos
from wurl.pipeline.progress import stderr, tracking
from wurl.pipeline.summaries import Result
from wurl.registry import bundles, pages
from wurl.registry.references import load_library
from wurl.registry.store import Store
from wurl.skills.budget import Budget
from wurl.skills.envs.catalog import make_env
from wurl.skills.evaluation import evaluate, trace
from wurl.skills.guided import presets as guided
from wurl.skills.guided.options import Guided
from wurl.skills.guided.trainers import TRAINERS, Imitation
from wurl.skills.options import ControllerTraining, Options, Pipeline, Pretraining, Training
from wurl.skills.presets import controller_preset, default_name, with_preset
from wurl.skills.returns import score_controller, score_policy
from wurl.skills.stages import Growth

CONTROLLER_SHARE = 0.25  # of a budget that covers the whole pipeline


class Job(ABC):
    """Train, evaluate, then register one version, all within one MLflow run."""

    kind: str
    metric: str
    model: Any

    def __init__(self, config: Training, budget: Budget) -> None:
        assert config.name
        self.config, self.name, self.budget = config, config.name, budget
        self.store = Store()
        self.store.check_name(self.name, self.kind)
        self.curve: list[tuple[str, float, int]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.store.run(self.name, self.config.model_dump(mode="json")) as self.run_id:
            yield

    def tracking(self) -> Any:
        return tracking(self.name, self.metric, self.budget, self.curve)

    @abstractmethod
    def evaluate(self) -> None:
        """Export `model`, score that export, and check it against torch."""

    def _record(self, scores: dict[str, float], paths: np.ndarray, axis_names: list[str], **metadata: Any) -> None:
        self.model = bundles.annotated(self.model, scores=scores, **metadata)
        final = scores | {"training_steps": self.budget.steps, "training_seconds": self.budget.seconds}
        self.store.log(self.run_id, self.curve + [(name, value, self.budget.steps) for name, value in final.items()])
        figure = plots.trajectories(paths, self.model.metadata["env"], self.model.headline, axis_names)
        self.store.client.log_figure(self.run_id, figure, "trajectories.png")

    def _add_files(self, folder: Path) -> None:  # noqa: B027
        """Whatever a version holds beyond its model and its config."""

    def register(self) -> Result:
        metadata = self.model.metadata
        tags = {
            key: metadata[key] for key in ("kind", "env", "library", "method", "format_version") if metadata.get(key)
        }
        tags |= {"skills": len(metadata["skills"])} if metadata["skills"] else {}
        tags |= {name: f"{x:.5g}" for name, x in metadata["scores"].items()}
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "model")
            bundles.write_bundle(folder, self.model.content, self.config.model_dump(mode="json"))
            self._add_files(folder)
            origin = self.store.register(self.name, self.run_id, folder, tags, partial(pages.page, self.model))
        run = {"run_id": self.run_id, "steps": self.budget.steps, "seconds": self.budget.seconds}
        return self.model.summary(str(origin)) | asdict(origin) | run


class LibraryJob(Job):
    kind, metric = "library", "nearest"
    config: Pretraining

    def __init__(self, options: Pretraining) -> None:
        self.growth = Growth(with_preset(options))
        super().__init__(self.growth.config, self.growth.budget)

    def train_stage(self, number: int, report: Callable[..., None]) -> None:
        self.growth.train_stage(partial(report, label=f"{self.name}, stage {number + 1}/{len(self.growth.stages)}"))

    def evaluate(self) -> None:
        stderr.print("Evaluating the exported skills")
        config, skills, env = self.config, self.growth.skills, self.growth.arena.env
        env.close()
        self.model = bundles.build_library(skills, config, env.observation_size, env.action_space)
        found = evaluate(
            self.model.act,
            len(skills),
            config.env,
            config.env_kwargs,
            config.features,
            config.episode_steps,
            config.seed,
        )
        self._record(found.scores, found.paths, found.axis_names, skills=found.cards)
        self.singles = [bundles.single_skill(self.model, skills, number) for number in range(len(skills))]
        bundles.check_library(self.model, self.singles, skills, found.observations)

    def _add_files(self, folder: Path) -> None:
        (folder / "skills").mkdir()
        for number, single in enumerate(self.singles):
            (folder / "skills" / f"{number}.onnx").write_bytes(single.content)
        np.savez(folder / "samples.npz", features=self.growth.samples.cpu().numpy())


class ControllerJob(Job):
    kind, metric = "controller", "reward"
    config: ControllerTraining

    def __init__(self, options: ControllerTraining) -> None:
        self.library = library = load_library(options.library)
        env = library.metadata["env"]
        name = library.origin.name if library.origin else default_name(env)
        # An alias may move, so the config names the version itself.
        exact = {"library": str(library.origin or options.library)}
        config = controller_preset(ControllerTraining.parse(options.given() | exact), env, name)
        terms = bundles.skills_of(library).terms
        self.training = MetaTraining(config, library, [*terms.columns.tolist(), *terms.left.tolist()])
        super().__init__(config, self.training.budget)

    def train(self, report: Callable[..., None]) -> None:
        self.chooser = self.training.train(report)

    def evaluate(self) -> None:
        stderr.print("Evaluating the exported controller")
        config, task = self.config, self.training.env.task
        self.model = bundles.build_controller(self.chooser, self.library, config, task.observation_size)
        scores, rollout = score_controller(self.model.act, str(config.task), config.task_kwargs, config.seed)
        observations = rollout.state[rollout.in_first_episode][:, : task.observation_size].numpy()
        bundles.check_controller(self.model, self.chooser, self.library, observations)
        paths, axis_names = trace(task, rollout, list(range(task.observation_size)))
        self._record(scores, paths[None], axis_names)


class PolicyJob(Job):
    kind = "policy"
    config: Guided

    def __init__(self, options: Guided) -> None:
        config = guided.with_preset(options)
        self.trainer = trainer = TRAINERS[type(config)](config)
        if isinstance(trainer, Imitation):
            self.demos = load_demos(trainer.config, trainer.env)
            trainer.follow(self.demos)
        self.metric = trainer.metric
        super().__init__(config, trainer.budget)

    def train(self, report: Callable[..., None]) -> None:
        if isinstance(self.trainer, Imitation):
            lengths = self.demos.lengths.tolist()
            stderr.print(f"Demonstrations: {len(lengths)}, of {min(lengths)} to {max(lengths)} steps")
        self.policy = self.trainer.train(report)

    def evaluate(self) -> None:
        stderr.print("Evaluating the exported policy")
        config, env = self.config, self.trainer.env
        self.model = bundles.build_policy(self.policy, config, env.observation_size, env.action_space)
        scores, rollout = score_policy(self.model.act, config.env, config.env_kwargs, config.seed)
        observations = rollout.state[rollout.in_first_episode][:, : env.observation_size].numpy()
        bundles.check_policy(self.model, self.policy, observations)
        paths, axis_names = trace(env, rollout, list(range(env.observation_size)))
        self._record(scores, paths[None], axis_names)


def plan_pipeline(options: Pipeline) -> tuple[Pretraining, dict[str, Any]]:
    """The options of both halves, less the controller's library. Checks that the task will suit the skills."""
    given = options.given()
    task_kwargs = options.env_kwargs if options.task == options.env else {}
    second: dict[str, Any] = {"seed": options.seed, "task_kwargs": task_kwargs}
    second |= {key: given.pop(key) for key in ("task", "task_kwargs") if key in given}
    if options.steps:
        second["steps"] = max(1, round(options.steps * CONTROLLER_SHARE))
        given["steps"] = max(1, options.steps - second["steps"])
    if options.minutes:
        second["minutes"], given["minutes"] = (options.minutes * x for x in (CONTROLLER_SHARE, 1 - CONTROLLER_SHARE))
    first = with_preset(Pretraining.parse(given))
    env = make_env(first.env, first.env_kwargs, 1, 0)
    controller = controller_preset(
        ControllerTraining.parse(second | {"library": first.name}), first.env, str(first.name)
    )
    task = make_env(str(controller.task), controller.task_kwargs, 1, 0)
    check_task(env, task.observation_space, task.action_space)
    env.close()
    task.close()
    Store().check_name(str(controller.name), "controller")
    return first, second


def check_options(options: Options) -> None:
    """Raise what the flow would before it trains, at the cost of a simulation or two."""
    options = plan_pipeline(options)[0] if isinstance(options, Pipeline) else options
    if isinstance(options, Pretraining):
        LibraryJob(Pretraining.parse(options.given() | {"simulations": 1, "per_stage": 1})).growth.arena.env.close()
    elif isinstance(options, Guided):
        PolicyJob(options.parse(options.given() | {"simulations": 2})).trainer.env.close()
    else:
        ControllerJob(ControllerTraining.parse(options.given() | {"simulations": 1})).training.env.close()
