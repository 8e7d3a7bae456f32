<!-- A 2 kg hexapod with hobby servos. It has no floor, no keyframe and MuJoCo's default time step. -->
<mujoco model="hexapod">
  <default>
    <joint damping="0.05" armature="0.002"/>
    <geom type="capsule" size="0.01" conaffinity="0" density="900" rgba="0.2 0.5 0.8 1"/>
    <position kp="8" forcerange="-2.5 2.5" inheritrange="1"/>
    <default class="sweep"><joint axis="0 0 1" range="-35 35"/></default>
    <default class="lift"><joint axis="0 1 0" range="-45 45"/></default>
  </default>

  <worldbody>
    <body name="shell" pos="0 0 0.13">
      <freejoint/>
      <geom type="ellipsoid" size="0.12 0.08 0.03" mass="1.5"/>
      <body pos="0.092 0.051 0" euler="0 0 40">
        <joint name="sweep0" class="sweep"/>
        <geom fromto="0 0 0 0.04 0 0"/>
        <body pos="0.04 0 0">
          <joint name="lift0" class="lift"/>
          <geom fromto="0 0 0 0.08 0 0.02"/>
          <body pos="0.08 0 0.02">
            <joint name="bend0" class="lift"/>
            <geom fromto="0 0 0 0.02 0 -0.13"/>
          </body>
        </body>
      </body>
      <body pos="0 0.08 0" euler="0 0 90">
        <joint name="sweep1" class="sweep"/>
        <geom fromto="0 0 0 0.04 0 0"/>
        <body pos="0.04 0 0">
          <joint name="lift1" class="lift"/>
          <geom fromto="0 0 0 0.08 0 0.02"/>
          <body pos="0.08 0 0.02">
            <joint name="bend1" class="lift"/>
            <geom fromto="0 0 0 0.02 0 -0.13"/>
          </body>
        </body>
      </body>
      <body pos="-0.092 0.051 0" euler="0 0 140">
        <joint name="sweep2" class="sweep"/>
        <geom fromto="0 0 0 0.04 0 0"/>
        <body pos="0.04 0 0">
          <joint name="lift2" class="lift"/>
          <geom fromto="0 0 0 0.08 0 0.02"/>
          <body pos="0.08 0 0.02">
            <joint name="bend2" class="lift"/>
            <geom fromto="0 0 0 0.02 0 -0.13"/>
          </body>
        </body>
      </body>
      <body pos="-0.092 -0.051 0" euler="0 0 -140">
        <joint name="sweep3" class="sweep"/>
        <geom fromto="0 0 0 0.04 0 0"/>
        <body pos="0.04 0 0">
          <joint name="lift3" class="lift"/>
          <geom fromto="0 0 0 0.08 0 0.02"/>
          <body pos="0.08 0 0.02">
            <joint name="bend3" class="lift"/>
            <geom fromto="0 0 0 0.02 0 -0.13"/>
          </body>
        </body>
      </body>
      <body pos="0 -0.08 0" euler="0 0 -90">
        <joint name="sweep4" class="sweep"/>
        <geom fromto="0 0 0 0.04 0 0"/>
        <body pos="0.04 0 0">
          <joint name="lift4" class="lift"/>
          <geom fromto="0 0 0 0.08 0 0.02"/>
          <body pos="0.08 0 0.02">
            <joint name="bend4" class="lift"/>
            <geom fromto="0 0 0 0.02 0 -0.13"/>
          </body>
        </body>
      </body>
      <body pos="0.092 -0.051 0" euler="0 0 -40">
        <joint name="sweep5" class="sweep"/>
        <geom fromto="0 0 0 0.04 0 0"/>
        <body pos="0.04 0 0">
          <joint name="lift5" class="lift"/>
          <geom fromto="0 0 0 0.08 0 0.02"/>
          <body pos="0.08 0 0.02">
            <joint name="bend5" class="lift"/>
            <geom fromto="0 0 0 0.02 0 -0.13"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position joint="sweep0"/> <position joint="lift0"/> <position joint="bend0"/>
    <position joint="sweep1"/> <position joint="lift1"/> <position joint="bend1"/>
    <position joint="sweep2"/> <position joint="lift2"/> <position joint="bend2"/>
    <position joint="sweep3"/> <position joint="lift3"/> <position joint="bend3"/>
    <position joint="sweep4"/> <position joint="lift4"/> <position joint="bend4"/>
    <position joint="sweep5"/> <position joint="lift5"/> <position joint="bend5"/>
  </actuator>
</mujoco>
