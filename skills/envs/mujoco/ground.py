"""The ground under a robot, and how the robot stands on it."""

import copy
from typing import NamedTuple

import mujoco
import numpy as np

from wurl.skills.envs.mujoco.anatomy import Anatomy, posed

PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)
BOX = int(mujoco.mjtGeom.mjGEOM_BOX)
DOWN = np.array([0.0, 0, -1])
FIRST_GROUP = np.array([1, 0, 0, 0, 0, 0], np.uint8)


class Ground:
    """The fixed geoms that the robot collides with, of any shape."""

    def __init__(self, model: mujoco.MjModel, anatomy: Anatomy) -> None:
        self.own_geoms = own = model.body_rootid[model.geom_bodyid] == model.body_rootid[anatomy.root]
        collides = model.geom_contype & np.bitwise_or.reduce(model.geom_conaffinity[own]) != 0
        collides |= model.geom_conaffinity & np.bitwise_or.reduce(model.geom_contype[own]) != 0
        collides[model.pair_geom1[own[model.pair_geom2]]] = True
        collides[model.pair_geom2[own[model.pair_geom1]]] = True
        is_ground = collides & (model.body_dofnum[model.body_weldid[model.geom_bodyid]] == 0)

        # Rays select geoms by group, pass through transparent ones, and miss a plane beyond its drawn size.
        self.model = copy.copy(model)
        self.model.geom_group = ~is_ground
        self.model.geom_matid = -1
        self.model.geom_rgba = 1
        self.model.geom_size[model.geom_type == PLANE] = 0
        self.start = posed(self.model, anatomy.keyframe)
        self.has_level_top = np.isin(model.geom_type, (PLANE, BOX)) & (self.start.geom_xmat[:, 8] > 1 - 1e-9)
        self.is_flat = is_ground.sum() <= 1 and (self.has_level_top & (model.geom_type == PLANE))[is_ground].all()

    def below(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height of the ground under points [n, 3], and its geom. Where there is none they are NaN and -1."""
        geoms = np.empty((len(points), 1), np.int32)
        drops = [
            mujoco.mj_ray(self.model, self.start, point, DOWN, FIRST_GROUP, True, -1, geom)
            for point, geom in zip(points, geoms, strict=True)
        ]
        return np.where(geoms[:, 0] < 0, np.nan, points[:, 2] - drops).round(9), geoms[:, 0]


class Stance(NamedTuple):
    floor: float  # the height of the ground at the start, or where a floor would go
    height: float  # of the root above it, once the robot has touched down
    has_ground: bool
    is_level: bool


def stance_on(ground: Ground, root: int) -> Stance:
    """The robot stands on its part that has the least way to drop."""
    start = ground.start
    own = ground.own_geoms
    up = start.geom_xmat[own, 6:]
    centre, half = np.split(ground.model.geom_aabb[own], 2, axis=1)
    bottoms = start.geom_xpos[own, 2] + (up * centre).sum(1) - (np.abs(up) * half).sum(1)
    root_z = start.xpos[root, 2]
    bottoms = np.append(bottoms, root_z)
    points = np.vstack([start.geom_xpos[own], start.xpos[root]])
    points[:, 2] = points[:, 2].max() + 1e-3  # since feet may start in the ground
    floors, geoms = ground.below(points)
    if np.isnan(floors).all():
        return Stance(min(0, float(bottoms.min())), float(root_z - bottoms.min()), has_ground=False, is_level=True)
    foot = np.nanargmin(bottoms - floors)
    return Stance(float(floors[foot]), float(root_z - bottoms[foot]), True, bool(ground.has_level_top[geoms[foot]]))
