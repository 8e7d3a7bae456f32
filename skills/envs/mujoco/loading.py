"""Reading a user's MJCF file."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import mujoco
import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.mujoco.names import decoded, entry_names, model_name

TOLERANCES = {  # relative and absolute
    **dict.fromkeys(("body_mass", "dof_M0"), (1e-3, 0)),
    **dict.fromkeys(("qpos0", "key_qpos", "body_pos", "body_ipos", "geom_pos", "geom_size"), (0, 1e-4)),
}


def silence_log() -> None:
    """Stop MuJoCo printing its warnings and writing MUJOCO_LOG.TXT. The simulator reads their counters."""
    config = mujoco.MjLogConfig.get()
    config.logto_console = config.logto_file = False
    config.set()


@contextmanager
def opened(xml_file: str) -> Iterator[tuple[mujoco.MjSpec, mujoco.MjModel]]:
    """The spec and its model. Whatever MuJoCo refuses within the block is one line that names the file."""
    path = Path(xml_file).expanduser().absolute()
    if not path.is_file():
        raise WurlError(f"there is no model file {path}")
    if path.suffix not in (".xml", ".mjz"):
        raise WurlError(f"MuJoCo reads MJCF from a file whose name ends in .xml or .mjz; got {xml_file}")
    silence_log()
    try:
        with warnings.catch_warnings(action="ignore"):
            spec = mujoco.MjSpec.from_file(str(path))
            model = spec.compile()
            _check_actuators(model, xml_file)
            yield spec, model
    except WurlError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        reason = decoded(error.object) if isinstance(error, UnicodeDecodeError) else str(error)
        raise WurlError(f"cannot load {xml_file}: {' '.join(reason.split())}") from error


def saved_as_mjz(xml_file: str) -> bytes:
    """The model and its assets, as MuJoCo saves them: to six digits, or as written if that changes the physics."""
    for is_rounded in True, False:
        with opened(xml_file) as (spec, model), tempfile.TemporaryDirectory() as folder:
            spec.modelname = model_name(xml_file)
            spec.compiler.savecompiled = is_rounded
            with suppress(ValueError, mujoco.FatalError):
                spec.encode(f"{folder}/model.mjz")
                if _are_alike(model, mujoco.MjSpec.from_file(f"{folder}/model.mjz").compile()):
                    return Path(folder, "model.mjz").read_bytes()
    raise WurlError(f"MuJoCo cannot save {xml_file} with the same physics; give all its files the same <compiler>")


def _are_alike(model: mujoco.MjModel, copy: mujoco.MjModel) -> bool:
    return all(
        getattr(model, field).shape == getattr(copy, field).shape
        and np.allclose(getattr(model, field), getattr(copy, field), *tolerances)
        for field, tolerances in TOLERANCES.items()
    )


def _check_actuators(model: mujoco.MjModel, xml_file: str) -> None:
    if not model.nu or not model.nv:
        raise WurlError(f"{xml_file} has no {'joints' if model.nu else 'actuators'}, so a skill has nothing to move")
    ranges = zip(entry_names(model, "ctrl"), model.actuator_ctrlrange, strict=True)
    if bare := [name for name, (low, high) in ranges if not -np.inf < low < high < np.inf]:
        raise WurlError(
            f'{xml_file} has no control range for {", ".join(bare)}; add ctrlrange="LOW HIGH" to each, '
            "or velrange and ffrange for an actuator's other inputs"
        )
