"""Learning a library, or adding to one."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wurl.errors import WurlError
from wurl.pipeline.jobs.base import Job, Step
from wurl.pipeline.jobs.environments import check_functions, chosen_env, report_change
from wurl.pipeline.jobs.progress import stderr
from wurl.registry import bundles
from wurl.registry.references import load_library
from wurl.registry.runtime import Library
from wurl.skills.config.methods import check_incremental, checked
from wurl.skills.config.options import Extending, Extension, Pretraining, Running
from wurl.skills.config.parsing import MOST_SKILLS, functions_in, spelled
from wurl.skills.config.presets import default_name, with_preset
from wurl.skills.discovery.growth import Growth, Parent
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import feature_columns
from wurl.skills.evaluation.probe import identity, probe
from wurl.skills.evaluation.scores import evaluate

OF_ONE_RUN = {*Running.model_fields, "library", "device"}  # options that say nothing about the skills


class LibraryJob(Job):
    kind, metric = "library", "nearest"
    config: Pretraining
    loop: Growth

    def __init__(self, config: Pretraining, parent: Parent | None = None, inputs: Any = None) -> None:
        growth, self.probe = Growth(config, parent), probe(config.env, config.env_kwargs)
        sources = [growth.arena.env.state[0].tolist()] if functions_in(config.features) else []  # shows an edited one
        super().__init__(config, growth, [identity(config.env, config.env_kwargs), growth.device.type, sources, inputs])
        if config.scored_on:
            scored = make_env(config.env, config.env_kwargs, 1, 0, features=config.scored_on)
            scored.close()
            feature_columns(scored, config.scored_on)
        self.lineage: dict[str, Any] = {"stages": []}

    @classmethod
    def resolve(cls, options: Pretraining) -> Pretraining:
        return with_preset(options)

    @classmethod
    def from_config(cls, options: Any, config: dict[str, Any]) -> Job:
        return cls(Pretraining.parse(config))

    def train(self, step: Step, report: Callable[..., None]) -> None:
        growth = self.loop
        planned = "" if self.config.skills == "auto" else f"/{len(growth.stages)}"
        while not growth.done:
            number = growth.finished + 1
            step(f"stage-{number}", growth.train_stage, partial(report, label=f"{self.name}, stage {number}{planned}"))
            if not growth.done:
                self._save()

    def close(self) -> None:
        self.loop.arena.env.close()

    def evaluate(self) -> None:
        stderr.print("Evaluating the exported skills")
        config, growth, skills = self.config, self.loop, self.loop.skills
        self.close()
        self.model = bundles.build_library(skills, config, growth.arena.env)
        scoring = config.env, config.env_kwargs, self.model.metadata["features"], config.episode_steps
        found = evaluate(self.model.act, len(skills), *scoring, config.seed, config.episodes)
        sizes = sorted({min(stage.stop, len(skills)) for stage in growth.stages} | set(self.lineage["stages"]))
        training = config.model_dump(mode="json", exclude=OF_ONE_RUN) | {"skills": len(skills) - bool(config.rest)}
        history = self.lineage | {"stages": sizes, "stopped": growth.stopped, "training": training, "probe": self.probe}
        self._record(found.trace, found.observations[0], **found.metadata, **history)
        self.singles = [bundles.single_skill(self.model, skills, number) for number in range(len(skills))]
        bundles.check_library(self.model, self.singles, skills, found.observations)

    def _add_files(self, folder: Path) -> None:
        super()._add_files(folder)
        (folder / "skills").mkdir()
        for number, single in enumerate(self.singles):
            (folder / "skills" / f"{number}.onnx").write_bytes(single.content)
        np.savez(folder / "samples.npz", features=self.loop.samples.cpu().numpy())
        if shared := self.loop.sharing.arrays():
            np.savez(folder / "shared.npz", allow_pickle=False, **shared)


class ExtensionJob(LibraryJob):
    def __init__(self, config: Extension) -> None:
        library = load_library(config.library)
        skills, shared = bundles.skills_of(library), library.read_file("shared.npz")
        kept = dict(np.load(io.BytesIO(shared), allow_pickle=False)) if shared else {}
        super().__init__(config, Parent(skills, kept), library.sha256)
        seen = vars(self.loop.sharing.actor_view.terms).values(), vars(skills.terms).values()
        if not all(torch.equal(new.cpu(), old) for new, old in zip(*seen, strict=True)):
            raise WurlError(
                f"new skills would not see the columns that those of {config.library} do; train a new library"
            )
        stages = library.metadata.get("stages") or [len(library)]
        self.lineage = {"stages": stages, "parent": library.origin and str(library.origin)}
        self.lineage["env_changed"] = report_change(library, config.library, config.env, config.env_kwargs)

    @classmethod
    def resolve(cls, options: Any) -> Extension:
        assert isinstance(options, Extending)
        library = load_library(options.library)
        env, env_kwargs = chosen_env(library, options.library, options.env, options.env_kwargs)
        before, old = _how_trained(library), len(library)
        check_functions([before.features, before.scored_on], options.features, options.library)
        if options.features not in (None, before.features, before.scored_on) and not functions_in(options.features):
            raise WurlError(f"new skills keep the features of {options.library}, {spelled(before.features)}")
        check_incremental(before.method, f"to {options.library}")
        more = options.most_skills if options.skills == "auto" else options.skills
        if old + more > MOST_SKILLS:
            raise WurlError(f"a library holds at most {MOST_SKILLS} skills; {options.library} has {old}, plus {more}")
        usual = with_preset(Pretraining(env=env, env_kwargs=env_kwargs, learner=before.learner, device=options.device))
        assert usual.steps
        config = before.model_dump(mode="json", exclude=OF_ONE_RUN) | {
            "name": library.origin.name if library.origin else default_name(env, env_kwargs),
            "steps": None if options.minutes else usual.steps // usual.planned_skills * more,
            "per_stage": min(before.per_stage, 2 if options.skills == "auto" else more),
        }
        config |= options.given() | {"env": env, "env_kwargs": env_kwargs, "most_skills": max(3, old + more)}
        config |= {"features": before.features, "rest": before.rest and False}
        config |= {"library": str(library.origin or options.library)}  # an alias may move
        return checked(Extension.parse(config | {"skills": "auto" if options.skills == "auto" else old + more}))

    @classmethod
    def from_config(cls, options: Any, config: dict[str, Any]) -> Job:
        return cls(Extension.parse(config))


def _how_trained(library: Library) -> Pretraining:
    """The stored config; for a file without one, the environment's preset with the layers that the file has."""
    metadata = library.metadata
    if "training" in metadata:
        return Pretraining.parse(metadata["training"])
    hidden = [weight.shape[2] for weight in bundles.skills_of(library).weights[:-1]]
    known = {name: metadata[name] for name in ("env", "env_kwargs", "features", "episode_steps")}
    return with_preset(Pretraining.parse(known | {"hidden": hidden}))
