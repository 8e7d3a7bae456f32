<!-- An 11 kg quadruped with twelve position servos. docs/robots.md trains it. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>

  <default>
    <joint armature="0.01" damping="0.2"/>
    <geom type="capsule" contype="0" conaffinity="0" rgba="0.25 0.27 0.3 1"/>
    <position kp="35" kv="0.8" forcerange="-20 20" inheritrange="1"/>
    <default class="roll"><joint axis="1 0 0" range="-0.7 0.7"/></default>
    <default class="hip"><joint axis="0 1 0" range="-0.8 2.4"/></default>
    <default class="knee"><joint axis="0 1 0" range="-2.6 -0.5"/></default>
    <default class="motor"><geom type="cylinder" size="0.04 0.025" zaxis="0 1 0" mass="0.6"/></default>
    <default class="thigh"><geom fromto="0 0 0 0 0 -0.2" size="0.022" mass="0.7" conaffinity="1"/></default>
    <default class="shin"><geom fromto="0 0 0 0 0 -0.19" size="0.013" mass="0.15"/></default>
    <default class="foot">
      <geom type="sphere" pos="0 0 -0.2" size="0.022" mass="0.05" conaffinity="1" friction="0.9"/>
    </default>
  </default>

  <asset>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.8 0.82 0.85" rgb2="0.68 0.7 0.74" width="64" height="64"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="2 2"/>
  </asset>

  <worldbody>
    <light directional="true" dir="0.2 0.3 -1"/>
    <geom name="floor" type="plane" size="0 0 1" contype="1" material="tiles" rgba="1 1 1 1" friction="0.9"/>
    <body name="trunk" pos="0 0 0.43">
      <freejoint name="trunk"/>
      <geom type="box" size="0.22 0.08 0.05" mass="4.8" conaffinity="1" rgba="0.9 0.45 0.1 1"/>
      <geom name="head" type="box" size="0.04 0.05 0.035" pos="0.26 0 0.02" mass="0.2"/>
      <body name="front_left_hip" pos="0.19 0.11 0">
        <joint name="front_left_roll" class="roll"/>
        <geom class="motor"/>
        <body name="front_left_thigh" pos="0 0.03 0">
          <joint name="front_left_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="front_left_shin" pos="0 0 -0.2">
            <joint name="front_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.19 -0.11 0">
        <joint name="front_right_roll" class="roll"/>
        <geom class="motor"/>
        <body name="front_right_thigh" pos="0 -0.03 0">
          <joint name="front_right_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="front_right_shin" pos="0 0 -0.2">
            <joint name="front_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_left_hip" pos="-0.19 0.11 0">
        <joint name="rear_left_roll" class="roll"/>
        <geom class="motor"/>
        <body name="rear_left_thigh" pos="0 0.03 0">
          <joint name="rear_left_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="rear_left_shin" pos="0 0 -0.2">
            <joint name="rear_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_right_hip" pos="-0.19 -0.11 0">
        <joint name="rear_right_roll" class="roll"/>
        <geom class="motor"/>
        <body name="rear_right_thigh" pos="0 -0.03 0">
          <joint name="rear_right_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="rear_right_shin" pos="0 0 -0.2">
            <joint name="rear_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="front_left_roll" joint="front_left_roll"/>
    <position name="front_left_hip" joint="front_left_hip"/>
    <position name="front_left_knee" joint="front_left_knee"/>
    <position name="front_right_roll" joint="front_right_roll"/>
    <position name="front_right_hip" joint="front_right_hip"/>
    <position name="front_right_knee" joint="front_right_knee"/>
    <position name="rear_left_roll" joint="rear_left_roll"/>
    <position name="rear_left_hip" joint="rear_left_hip"/>
    <position name="rear_left_knee" joint="rear_left_knee"/>
    <position name="rear_right_roll" joint="rear_right_roll"/>
    <position name="rear_right_hip" joint="rear_right_hip"/>
    <position name="rear_right_knee" joint="rear_right_knee"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.302  1 0 0 0  0 0.8 -1.6  0 0.8 -1.6  0 0.8 -1.6  0 0.8 -1.6"/>
  </keyframe>
</mujoco>
