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
from wurl.skills.guided.demos.tables import NoHeaderError, read_csv
from wurl.skills.guided.embeddings import NEEDS
from wurl.skills.guided.episodes import Episodes
from wurl.skills.training.collector import collect_episodes

ROLLED_OUT, MOST_READ = 5, 200
READERS = {".csv": read_csv, ".tsv": read_csv, ".npz": read_npz}


def load_demos(options: Imitating, env: BatchEnv) -> Episodes:
    try:
        demos = _stored(options.demos)
        if demos is None:
            return _rolled_out(options)
        if options.skill is not None:
            raise WurlError(f"skill picks from a library, and {options.demos} is not one")
        widths = env.observation_size, len(env.action_space.low)
        return as_episodes(demos, options.demo_episodes or MOST_READ, *widths, NEEDS.get(options.embedding))
    except OSError as error:
        raise WurlError(f"cannot read {options.demos}: {error.strerror}") from error


def read_trajectories(source: str) -> tuple[Episodes, bool]:
    """The states in a file, and whether they are positions: a CSV may hold x and y in place of observations."""
    try:
        if (demos := _stored(source)) is None:
            raise WurlError(f"{source} must be a file ending in one of {', '.join(READERS)}")
        try:
            found, positions = list(islice(demos, MOST_READ)), False
        except NoHeaderError:
            found, positions = list(islice(read_csv(Path(source).expanduser(), positions=True), MOST_READ)), True
    except NoHeaderError:
        raise WurlError(f"{source} has no header with the columns x and y, or obs_0, obs_1, ...") from None
    except OSError as error:
        raise WurlError(f"cannot read {source}: {error.strerror}") from error
    states = (demo._replace(actions=None, rewards=None) for demo in found)
    return as_episodes(states, MOST_READ, found[0].observations.shape[1] if found else 0, 1, None), positions


def _stored(source: str) -> Iterator[Demo] | None:
    path = Path(source).expanduser()
    if path.suffix.lower() in READERS:
        if path.stat().st_size > MOST_BYTES:
            raise WurlError(f"{path} is larger than {MOST_BYTES // 2**20} MB; save fewer episodes")
        return READERS[path.suffix.lower()](path)
    minari_root = Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser()
    for folder in (path, path / "data", minari_root / source / "data"):
        if (folder / "metadata.json").is_file():
            return read_minari(folder)
    if re.fullmatch(r".+/.*-v\d+", source):
        raise WurlError(f"there is no Minari dataset {source} on this machine; fetch it with `minari download`")
    if not is_file(source) and path.suffix and path.is_file():
        raise WurlError(f"{source} must end in one of {', '.join(READERS)} or .onnx")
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
    steps, count = options.episode_steps or model.metadata.get("episode_steps"), options.demo_episodes or ROLLED_OUT
    env = make_env(options.env, options.env_kwargs, count, options.seed + 1, at_most=steps)
    check_spaces(model, options.demos, env, options.env)
    rollout = collect_episodes(env, as_policy(env, act))
    env.close()
    return Episodes.first_of(rollout)
