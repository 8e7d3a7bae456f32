"""Gymnasium-Robotics, as `robotics:Id`. Its Fetch tasks test joint types in a way that MuJoCo 4's enums fail."""

from unittest.mock import Mock

import mujoco
from gymnasium_robotics.utils import mujoco_utils


class _WithWholeNumbers:
    mjtJoint = Mock(**{name: int(value) for name, value in mujoco.mjtJoint.__members__.items()})

    def __getattr__(self, name: str) -> object:
        return getattr(mujoco, name)


mujoco_utils.mujoco = _WithWholeNumbers()
