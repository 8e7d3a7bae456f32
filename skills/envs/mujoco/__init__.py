"""MuJoCo models on `mujoco.batch`: the simulator, and the tasks on top of it."""
