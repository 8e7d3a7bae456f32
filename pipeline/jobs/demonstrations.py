"""What `--demos` points to: a file, a Minari dataset, or a model to roll out."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from wurl.errors import WurlError
from wurl.registry.references import check_spaces, is_file, load
from wurl.registry.runtime import Library, Policy
from wurl.skills.config.guided import Imitating
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.catalog import make_env
from wurl.skills.evaluation.trajectories import as_policy
from wurl.skills.guided.demos.arrays import read_minari, read_npz
from wurl.skills.guided.demos.records import MOST_BYTES, Demo, as_episodes
from wurl.skills.guided.embeddings import NEEDS
from wurl.skills.guided.episodes import Episodes
from wurl.skills.training.collector import collect_episodes

ROLLED_OUT = 5
MOST_READ = 200
SUFFIXES = (".csv", ".tsv", ".npz")


def load_demos(options: Imitating, env: BatchEnv) -> Episodes:
    demos = read_demos(options.demos, options.demo_episodes or MOST_READ)
    if demos is None:
        return _rolled_out(options)
    if options.skill is not None:
        raise WurlError(f"skill picks from a library, and {options.demos} is not one")
    needs = NEEDS.get(options.embedding)
    return as_episodes(demos, env.observation_size, len(env.action_space.low), needs, options.episode_steps)


def read_demos(source: str, most: int = MOST_READ, allow_positions: bool = False) -> list[Demo] | None:
    """The first episodes of a file or a Minari dataset; None for anything else, which may be a model."""
    try:
        if (stored := _stored(source, allow_positions)) is None:
            return None
        demos = list(islice(stored, most))
    except OSError as error:
        raise WurlError(f"cannot read {source}: {error.strerror}") from error
    if not demos:
        raise WurlError(f"{source} holds no episode")
    if len(demos) > 1 and all(demo.steps == 1 for demo in demos):
        raise WurlError(f"every episode of {source} has just one step; number them, and list their steps in order")
    return demos


def _stored(source: str, allow_positions: bool) -> Iterator[Demo] | None:
    path = Path(source).expanduser()
    if path.suffix.lower() in SUFFIXES:
        if path.stat().st_size > MOST_BYTES:
            raise WurlError(f"{path} is larger than {MOST_BYTES // 2**20} MB; save fewer episodes")
        if path.suffix.lower() == ".npz":
            return read_npz(path)
        from wurl.skills.guided.demos.tables import read_csv  # pandas is slow to import

        return read_csv(path, allow_positions)
    minari_root = Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser()
    for folder in (path, path / "data", minari_root / source / "data"):
        if (folder / "metadata.json").is_file():
            return read_minari(folder)
    if re.fullmatch(r".+/.*-v\d+", source):
        raise WurlError(f"there is no Minari dataset {source} on this machine; fetch it with `minari download`")
    if not is_file(source) and path.suffix and path.is_file():
        raise WurlError(f"{source} must end in one of {', '.join(SUFFIXES)} or .onnx")
    return None


def _rolled_out(options: Imitating) -> Episodes:
    model = load(options.demos)
    if isinstance(model, Library):
        if options.skill is None or options.skill >= len(model):
            raise WurlError(f"{options.demos} is a library; choose a skill from 0 to {len(model) - 1} with --skill")
        act = partial(model.act, skill=options.skill)
    elif isinstance(model, Policy) and options.skill is None:
        act = partial(model.act)
    else:
        raise WurlError(f"{options.demos} is a {model.kind}; demos needs a policy, or a library and --skill")
    steps = options.episode_steps or model.metadata.get("episode_steps")
    count = options.demo_episodes or ROLLED_OUT
    env = make_env(options.env, options.env_kwargs, count, options.seed + 1, at_most=steps)
    check_spaces(model, options.demos, env, options.env)
    rollout = collect_episodes(env, as_policy(env, act))
    env.close()
    return Episodes.first_of(rollout)
