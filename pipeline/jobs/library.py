"""Learning a library, or adding to one."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from wurl.errors import WurlError
from wurl.pipeline.jobs.base import Job, Step
from wurl.pipeline.jobs.environments import check_functions, chosen_env, report_change
from wurl.pipeline.jobs.fingerprints import identity
from wurl.pipeline.jobs.progress import Monitor
from wurl.registry import bundles
from wurl.registry.exports import layout_of
from wurl.registry.references import load_library
from wurl.registry.runtime import Library
from wurl.skills.config.options import Extension, Pretraining, Running
from wurl.skills.config.parsing import functions_in, spelled
from wurl.skills.config.presets import MOST_SKILLS
from wurl.skills.config.resolve import added_budget, canonical, check_incremental, checked, resolve_library
from wurl.skills.discovery.growth import Growth, Parent
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import feature_columns
from wurl.skills.envs.survey import survey
from wurl.skills.evaluation.probe import probe
from wurl.skills.evaluation.scores import evaluate

OF_ONE_RUN = {*Running.model_fields, "library", "device"}  # options that say nothing about the skills


class LibraryJob(Job):
    kind = "library"
    metric = "nearest"
    score = "nearest_wd"
    config: Pretraining
    loop: Growth

    def __init__(self, config: Pretraining, parent: Parent | None = None, inputs: Any = None) -> None:
        growth = Growth(config, parent)
        self.probe = probe(config.env, config.env_kwargs)
        # A function's first values show whether it was edited.
        sources = [growth.collector.env.state[0].tolist()] if functions_in(config.features) else []
        super().__init__(config, growth, [identity(config.env, config.env_kwargs), growth.device.type, sources, inputs])
        if config.scored_on:
            scored = make_env(config.env, config.env_kwargs, 1, 0, features=config.scored_on, position=config.position)
            scored.close()
            feature_columns(scored, config.scored_on)
        self.lineage: dict[str, Any] = {"stages": [], "reward_terms": []}

    def train(self, step: Step, monitor: Monitor) -> None:
        growth = self.loop
        planned = "" if self.config.skills == "auto" else f"/{len(growth.stages)}"
        while not growth.done:
            number = growth.finished + 1
            monitor.label(f"{self.name}, stage {number}{planned}")
            step(f"stage-{number}", growth.train_stage, monitor.log)
            if not growth.done:
                self._save()

    def close(self) -> None:
        self.loop.collector.env.close()

    def evaluate(self) -> None:
        config = self.config
        growth = self.loop
        skills = growth.skills
        self.close()
        self.model = bundles.build_library(skills, config, growth.collector.env)
        if placement := growth.placement:
            names = placement.steering.names if placement.steering else self.lineage["command_space"]["names"]
            self.model = bundles.with_steerable(self.model, placement.steerable, names)
            commands = self.lineage.get("commands", [None] * len(placement.parent)) + placement.commands.tolist()
            self.lineage["commands"] = commands[: len(skills)]
        scoring = config.env, config.env_kwargs, self.model.metadata["features"], config.episode_steps
        episodes = config.seed, config.episodes
        found = evaluate(self.model.act, len(skills), *scoring, *episodes, (skills.low, skills.high), config.position)
        sizes = sorted({min(stage.stop, len(skills)) for stage in growth.stages} | set(self.lineage["stages"]))
        training = config.model_dump(mode="json", exclude=OF_ONE_RUN | {"env_kwargs"})
        training["skills"] = len(skills) - bool(config.rest)
        history = self.lineage | {"stages": sizes, "stopped": growth.stopped, "training": training, "probe": self.probe}
        history["method"] = growth.provenance.method
        history["reward_terms"] = list(dict.fromkeys(self.lineage["reward_terms"] + growth.provenance.terms))
        self._record(found.trace, found.observations[0], **found.metadata, **history)
        self.singles = [bundles.single_skill(self.model, skills, number) for number in range(len(skills))]
        bundles.check_library(self.model, self.singles, skills, found.observations)

    def _add_files(self, folder: Path) -> None:
        super()._add_files(folder)
        (folder / "skills").mkdir()
        for number, single in enumerate(self.singles):
            (folder / "skills" / f"{number}.onnx").write_bytes(single.content)
        np.savez(folder / "samples.npz", features=self.loop.samples.cpu().numpy())
        if shared := self.loop.sharing and self.loop.sharing.arrays():
            np.savez(folder / "shared.npz", **shared)  # type: ignore[arg-type]


class ExtensionJob(LibraryJob):
    def __init__(self, config: Extension) -> None:
        library = load_library(config.library)
        skills = bundles.skills_of(library)
        shared = library.read_file("shared.npz")
        kept = dict(np.load(io.BytesIO(shared))) if shared else {}
        super().__init__(config, Parent(skills, kept, bundles.steerable_of(library)), library.sha256)
        sharing = self.loop.sharing
        if sharing and sharing.actor_inputs.terms.listed != skills.terms.listed:
            raise WurlError(
                f"new skills would not see the columns that those of {config.library} do; train a new library"
            )
        self.lineage = {"stages": library.metadata["stages"], "parent": library.origin and str(library.origin)}
        self.lineage["reward_terms"] = library.metadata.get("reward_terms", [])
        self.lineage |= {
            name: library.metadata[name] for name in ("commands", "command_space") if name in library.metadata
        }
        self.lineage["env_changed"] = report_change(library, config.library, config.env, config.env_kwargs)

    @classmethod
    def resolve(cls, options: Any) -> Extension:
        library = load_library(options.library)
        layout = layout_of(library.metadata)
        check_incremental(layout["method"], f"to {options.library}")
        env, env_kwargs = chosen_env(library, options.library, options.env, options.env_kwargs)
        if isinstance(options, Extension):
            _check_repeatable(options, library)
            return checked(options)
        place = {"env": env, "env_kwargs": env_kwargs, "device": options.device}
        steerable = "command_space" in library.metadata
        check_functions([layout["features"], layout["scored_on"]], options.features, options.library)
        found = survey(
            env, env_kwargs, position=layout["position"], for_skills=not steerable or "training" not in library.metadata
        )
        if "training" in library.metadata:
            before = Pretraining.parse(library.metadata["training"] | layout)
        else:
            before = resolve_library(Pretraining.parse(layout | place), found)
        features = options.features and canonical(options.features, found)
        kept = None, canonical(before.features, found), before.features, before.scored_on
        if features not in kept and not functions_in(options.features):
            raise WurlError(f"new skills keep the features of {options.library}, {spelled(before.features)}")
        old = len(library)
        more = options.most_skills if options.skills == "auto" else options.skills
        if old + more > MOST_SKILLS:
            raise WurlError(f"a library holds at most {MOST_SKILLS} skills; {options.library} has {old}, plus {more}")
        budget = added_budget(before.model_copy(update=place), found, more, options.steps, steerable)
        defaults = (
            before.model_dump(mode="json", exclude=OF_ONE_RUN)
            | budget
            | {
                "name": library.origin.name if library.origin else found.name,
                "steps": None if options.minutes else budget["steps"],
                "per_stage": min(before.per_stage, 2 if options.skills == "auto" else more),
            }
        )
        fixed = place | {
            "skills": "auto" if options.skills == "auto" else old + more,
            "most_skills": max(3, old + more),
            "features": before.features,
            "rest": before.rest and False,
        }
        return checked(Extension.parse(defaults | options.given() | fixed))


def _check_repeatable(config: Extension, library: Library) -> None:
    """Whether the config.json of an earlier `extend` suits this library."""
    if config.planned_skills <= len(library):
        raise WurlError(
            f"skills: this config counts the old skills too and ends with {config.planned_skills}, but "
            f"{config.library} has {len(library)} already; to repeat its run, extend the version that it names"
        )
    own = config.model_dump(mode="json")
    for name, value in layout_of(library.metadata).items():
        if name != "rest" and own[name] != value:
            raise WurlError(f"{name}: this config has {own[name]}, but the skills of {config.library} have {value}")
