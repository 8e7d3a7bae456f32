"""Reading a user's MJCF file, and what can be worked out from the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco
import numpy as np

from wurl.errors import WurlError

FREE, SLIDE, HINGE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("FREE", "SLIDE", "HINGE"))


@contextmanager
def opened(xml_file: str) -> Iterator[mujoco.MjSpec]:
    """The compiled spec. Whatever MuJoCo refuses within the block is one line that names the file."""
    path = Path(xml_file).expanduser()
    if not path.is_file():
        raise WurlError(f"there is no model file {path.absolute()}")
    if path.suffix not in (".xml", ".mjz"):
        raise WurlError(f"MuJoCo reads MJCF from a file whose name ends in .xml or .mjz; got {xml_file}")
    try:
        spec = mujoco.MjSpec.from_file(str(path.absolute()))
        spec.compile()
        yield spec
    except (ValueError, mujoco.FatalError) as error:
        raise WurlError(f"cannot load {xml_file}: {' '.join(str(error).split())}") from error


def numbered(model: mujoco.MjModel, kind: str, name: str | int) -> int:
    """The id of a body or a keyframe."""
    count = model.nbody if kind == "body" else model.nkey
    names = [getattr(model, kind)(number).name for number in range(count)]
    if name in (names if isinstance(name, str) else range(count)) and name != "":
        return names.index(name) if isinstance(name, str) else name
    raise WurlError(f"the model has no {kind} {name!r}; it names {', '.join(filter(None, names)) or 'none'}")


def control_names(model: mujoco.MjModel) -> list[str]:
    owners = np.repeat(range(model.nactuator), model.actuator_ctrlnum)
    return [model.actuator(owner).name or f"actuator{owner}" for owner in owners]


def joint_names(model: mujoco.MjModel, field: str) -> list[str]:
    """A name for each entry of qpos or qvel."""
    starts, total = (model.jnt_qposadr, model.nq) if field == "qpos" else (model.jnt_dofadr, model.nv)
    names = []
    for joint, width in enumerate(np.diff(starts, append=total)):
        name = f"{field}.{model.joint(joint).name or f'joint{joint}'}"
        names += [name] if width == 1 else [f"{name}[{entry}]" for entry in range(width)]
    return names


def check_actuators(model: mujoco.MjModel, xml_file: str) -> None:
    if not model.nu:
        raise WurlError(f"{xml_file} has no actuators, so a skill has nothing to move")
    ranges = zip(control_names(model), model.actuator_ctrlrange, strict=True)
    if bare := [name for name, (low, high) in ranges if not -np.inf < low < high < np.inf]:
        raise WurlError(f'{xml_file} has no control range for {", ".join(bare)}; add ctrlrange="LOW HIGH" to each')


def driven_joints(model: mujoco.MjModel) -> np.ndarray:
    """The joint that each actuator drives, or -1 for one that pulls a tendon or pushes a site."""
    return np.where(model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT), model.actuator_trnid[:, 0], -1)


def main_body(model: mujoco.MjModel) -> int:
    """The first body with a joint in the tree that has the most actuated joints, or else the most freedom."""
    joints, trees = driven_joints(model), model.body_rootid
    driven = np.bincount(trees[model.jnt_bodyid[joints[joints >= 0]]], minlength=model.nbody)
    tree = np.lexsort((np.bincount(trees[model.dof_bodyid], minlength=model.nbody), driven))[-1]
    return int(((trees == tree) & (model.body_jntnum > 0)).argmax())


def travel_axes(model: mujoco.MjModel, start: mujoco.MjData, root: int) -> int:
    """How many of the root's leading coordinates say where it is on the ground."""
    joints = range(model.body_jntadr[root], model.body_jntadr[root] + model.body_jntnum[root])
    if joints and model.jnt_type[joints[0]] == FREE:
        return 2
    level = [model.jnt_type[j] == SLIDE and not model.jnt_limited[j] and abs(start.xaxis[j, 2]) < 0.1 for j in joints]
    return min(2, [*level, False].index(False))


def lowest_point(model: mujoco.MjModel, data: mujoco.MjData, root: int) -> float:
    own = model.body_rootid[model.geom_bodyid] == model.body_rootid[root]
    up, (centre, half) = data.geom_xmat[own, 6:], np.split(model.geom_aabb[own], 2, axis=1)
    bottoms = data.geom_xpos[own, 2] + (up * centre).sum(1) - (np.abs(up) * half).sum(1)
    return float(bottoms.min(initial=data.xpos[root, 2]))


def radius(model: mujoco.MjModel, data: mujoco.MjData, root: int) -> float:
    """How far the robot reaches from its centre of mass."""
    own = model.body_rootid[model.geom_bodyid] == model.body_rootid[root]
    reaches = np.linalg.norm(data.geom_xpos[own] - data.subtree_com[root], axis=1) + model.geom_rbound[own]
    return float(reaches.max(initial=0.01))


def posed(model: mujoco.MjModel, keyframe: int) -> mujoco.MjData:
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, keyframe)
    mujoco.mj_forward(model, data)
    return data


def servo_ranges(model: mujoco.MjModel, start: mujoco.MjData, swing: float) -> np.ndarray:
    """Control ranges [2, nu], narrowed for the position servos of hinges to `swing` radians about the start pose."""
    ranges, joints = model.actuator_ctrlrange.T.copy(), driven_joints(model)
    for actuator in np.flatnonzero((joints >= 0) & (model.jnt_type[joints] == HINGE)):
        gain, (offset, stiffness) = model.actuator_gainprm[actuator, 0], model.actuator_biasprm[actuator, :2]
        is_plain = model.actuator_dyntype[actuator] != int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
        if model.actuator_biastype[actuator] == int(mujoco.mjtBias.mjBIAS_AFFINE) and stiffness < 0 < gain and is_plain:
            control, gear = model.actuator_ctrladr[actuator], model.actuator_gear[actuator, 0]
            length = gear * start.qpos[model.jnt_qposadr[joints[actuator]]]
            holding = np.clip(start.ctrl[control] or -(offset + stiffness * length) / gain, *ranges[:, control])
            reach = abs(swing * gear * stiffness / gain)
            ranges[:, control] = np.clip([holding - reach, holding + reach], *ranges[:, control])
    return ranges
