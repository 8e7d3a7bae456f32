"""Short trials under random actions, which choose a model's coarse physics and tell whether it is stable."""

import copy
import math

import mujoco
import numpy as np

from wurl.skills.envs.mujoco.simulator import Simulator

LONGEST_COARSE_STEP = 0.0101  # seconds
EULER = mujoco.mjtIntegrator.mjINT_EULER  # evaluates the dynamics once a substep, and Runge-Kutta four times


def coarsened(simulator: Simulator, substeps: int | None, integrator: mujoco.mjtIntegrator = EULER) -> mujoco.MjModel:
    """The model with so many substeps in a control step, or else as few as may be."""
    substeps = substeps or min(simulator.frame_skip, math.ceil(simulator.control_period / LONGEST_COARSE_STEP))
    model = copy.copy(simulator.model)
    model.opt.integrator = integrator
    model.opt.timestep *= simulator.frame_skip / substeps
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
    return model


def coarsest_alike(simulator: Simulator) -> mujoco.MjModel | None:
    """The model with the fewest implicit substeps in which random actions shake it about as much as they really do."""
    amplitudes = np.full(8, 0.5)
    real = _shaking(simulator.model, simulator.frame_skip, simulator.keyframe, amplitudes, 12).mean()
    substeps = math.ceil(simulator.control_period / LONGEST_COARSE_STEP)
    while substeps <= simulator.frame_skip:
        coarse = coarsened(simulator, substeps, mujoco.mjtIntegrator.mjINT_IMPLICITFAST)
        if abs(_shaking(coarse, substeps, simulator.keyframe, amplitudes, 12).mean() - real) < 0.25 * real:
            return coarse
        substeps *= 2
    return None


def always_diverges(simulator: Simulator) -> bool:
    """Whether every episode blows up early on, however gentle its actions."""
    amplitudes = np.geomspace(0.02, 0.5, 8)
    return bool(np.isnan(_shaking(simulator.model, simulator.frame_skip, simulator.keyframe, amplitudes, 50)).all())


def _shaking(model: mujoco.MjModel, substeps: int, keyframe: int, amplitudes: np.ndarray, steps: int) -> np.ndarray:
    """The joints' speeds, summed over time, under actions in each share of their range. It is NaN after a blow-up."""
    size = len(amplitudes)
    trial = Simulator(model, size, substeps, keyframe)
    trial.batch.reset(keyframe=keyframe, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
    low, high = model.actuator_ctrlrange.T
    total = np.zeros(size)
    for noise in np.random.default_rng(0).uniform(-0.5, 0.5, (steps, size, model.nu)):
        total[trial.step((low + high) / 2 + amplitudes[:, None] * (high - low) * noise)] = np.nan
        total += np.abs(trial.qvel).mean(1)
    return total
