"""What a model says about its robot: its root, its coordinates, its size and its servos."""

from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import mjtBias, mjtCtrlInput, mjtDyn, mjtGain, mjtTrn, mjtWrap

from wurl.skills.envs.mujoco.names import id_of, names_of

FREE = int(mujoco.mjtJoint.mjJNT_FREE)
SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)
HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)


class Anatomy(NamedTuple):
    root: int  # the body that moves about
    keyframe: int  # the start, or -1 for the reference pose
    qpos: list[int]  # the robot's own entries, as against those of the scene
    qvel: list[int]
    act: list[int]
    position: range  # the entries of qpos that say where it is on the ground
    height: int | None  # the entry that lifts the root
    is_free: bool
    radius: float  # its reach from its centre of mass
    up: np.ndarray  # the vertical at the start, in the root's axes


def anatomy_of(model: mujoco.MjModel, root_name: str | int | None = None, key: str | int | None = None) -> Anatomy:
    root = id_of(model, "body", root_name) if root_name else _main_body(model)
    keyframe = _keyframe(model, key)
    start = posed(model, keyframe)
    in_tree = model.body_rootid == model.body_rootid[root]
    is_own = in_tree & (np.arange(model.nbody) >= root)
    qpos_bodies = np.repeat(model.jnt_bodyid, np.diff(model.jnt_qposadr, append=model.nq))
    own_actuators = [in_tree[_driven_bodies(model, actuator)].any() for actuator in range(model.nactuator)]
    geoms = in_tree[model.geom_bodyid]
    reaches = np.linalg.norm(start.geom_xpos[geoms] - start.subtree_com[root], axis=1) + model.geom_rbound[geoms]
    position, height = _root_coordinates(model, start, root)
    return Anatomy(
        root=root,
        keyframe=keyframe,
        qpos=np.flatnonzero(is_own[qpos_bodies]).tolist(),
        qvel=np.flatnonzero(is_own[model.dof_bodyid]).tolist(),
        act=np.flatnonzero(np.repeat(own_actuators, model.actuator_actnum)).tolist(),
        position=position,
        height=height,
        is_free=FREE in model.jnt_type[model.jnt_bodyid == root],
        radius=float(reaches.max(initial=0.01)),
        up=start.xmat[root, 6:].copy(),
    )


def posed(model: mujoco.MjModel, keyframe: int) -> mujoco.MjData:
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, keyframe)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    return data


def _keyframe(model: mujoco.MjModel, key: str | int | None) -> int:
    if key is not None:
        return -1 if key == -1 else id_of(model, "key", key)
    usual = [number for number, name in enumerate(names_of(model, "key")) if name in ("home", "stand")]
    return min(usual, default=0 if model.nkey else -1)


def _main_body(model: mujoco.MjModel) -> int:
    """The first body with a joint in the tree that has the most actuators, or else the most degrees of freedom."""
    trees = model.body_rootid
    dofs = np.bincount(trees[model.dof_bodyid], minlength=model.nbody)
    actuators = np.zeros(model.nbody)
    for actuator in range(model.nactuator):
        actuators[np.unique(trees[_driven_bodies(model, actuator)])] += 1
    tree = np.lexsort((dofs, actuators, dofs > 0))[-1]
    return int(((trees == tree) & (model.body_jntnum > 0)).argmax())


def _driven_bodies(model: mujoco.MjModel, actuator: int) -> np.ndarray:
    """The bodies that an actuator is attached to."""
    target, second_site = model.actuator_trnid[actuator]
    transmission = mjtTrn(model.actuator_trntype[actuator])
    if transmission == mjtTrn.mjTRN_BODY:
        return np.array([target])
    if transmission == mjtTrn.mjTRN_TENDON:
        path = model.tendon_adr[target] + np.arange(model.tendon_num[target])
        joints = model.wrap_objid[path[model.wrap_type[path] == int(mjtWrap.mjWRAP_JOINT)]]
        sites = model.wrap_objid[path[model.wrap_type[path] == int(mjtWrap.mjWRAP_SITE)]]
        return np.append(model.jnt_bodyid[joints], model.site_bodyid[sites])
    if second_site >= 0:  # a slider-crank, or a site with a reference site
        return model.site_bodyid[[target, second_site]]
    return (model.site_bodyid if transmission == mjtTrn.mjTRN_SITE else model.jnt_bodyid)[[target]]


def _root_coordinates(model: mujoco.MjModel, start: mujoco.MjData, root: int) -> tuple[range, int | None]:
    """The entries of qpos for the position on the ground, which are neighbours, and for the height."""
    joints = np.flatnonzero(model.jnt_bodyid == root)
    entries = model.jnt_qposadr[joints]
    if FREE in model.jnt_type[joints]:
        first = int(entries[0])
        return range(first, first + 2), first + 2
    is_slide = model.jnt_type[joints] == SLIDE
    rise = np.abs(start.xaxis[joints, 2])
    is_leading = np.logical_and.accumulate(is_slide)  # a slide that follows a hinge turns with it
    level = entries[is_leading & (rise < 0.1) & ~model.jnt_limited[joints]].tolist()
    position = range(level[0], level[0] + 1 + (level[0] + 1 in level)) if level else range(0)
    return position, min(entries[is_slide & (rise >= 0.1)].tolist(), default=None)


def servo_ranges(model: mujoco.MjModel, keyframe: int, swing: float) -> np.ndarray:
    """Control ranges [2, nu], narrowed for the position servos of hinges to `swing` radians about the start pose."""
    start = posed(model, keyframe)
    ranges = model.actuator_ctrlrange.T.copy()
    on_joints = np.isin(model.actuator_trntype, (int(mjtTrn.mjTRN_JOINT), int(mjtTrn.mjTRN_JOINTINPARENT)))
    for actuator in np.flatnonzero(on_joints).tolist():
        joint = model.actuator_trnid[actuator, 0]
        gain, offset, stiffness = _servo_law(model, actuator)
        if model.jnt_type[joint] == HINGE and stiffness < 0 < gain:
            control = model.actuator_ctrladr[actuator]
            gear = model.actuator_gear[actuator, 0]
            length = gear * start.qpos[model.jnt_qposadr[joint]]
            holding = np.clip(start.ctrl[control] or -(offset + stiffness * length) / gain, *ranges[:, control])
            reach = abs(swing * gear * stiffness / gain)
            ranges[:, control] = np.clip([holding - reach, holding + reach], *ranges[:, control])
    return ranges


def _servo_law(model: mujoco.MjModel, actuator: int) -> tuple[float, float, float]:
    """(gain, offset, stiffness) such that the force is a multiple of gain * ctrl + offset + stiffness * length."""
    kind = mjtGain(model.actuator_gaintype[actuator])
    if kind in (mjtGain.mjGAIN_PID, mjtGain.mjGAIN_DCMOTOR):  # a position input comes first; gainprm is not its gain
        return (1, 0, -1) if model.actuator_ctrlspec[actuator] & int(mjtCtrlInput.mjINPUT_POS) else (0, 0, 0)
    is_affine = kind == mjtGain.mjGAIN_FIXED and mjtBias(model.actuator_biastype[actuator]) == mjtBias.mjBIAS_AFFINE
    if not is_affine or mjtDyn(model.actuator_dyntype[actuator]) == mjtDyn.mjDYN_INTEGRATOR:
        return 0, 0, 0
    return model.actuator_gainprm[actuator, 0], *model.actuator_biasprm[actuator, :2]


def root_by_joint_motors(model: mujoco.MjModel) -> int:
    """The root that wurl 0.1.0 chose, and its stored libraries still need. It counted only actuators on joints."""
    trees = model.body_rootid
    joints = model.actuator_trnid[model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT), 0]
    counts = [
        np.bincount(trees[bodies], minlength=model.nbody) for bodies in (model.dof_bodyid, model.jnt_bodyid[joints])
    ]
    return int(((trees == np.lexsort(counts)[-1]) & (model.body_jntnum > 0)).argmax())
