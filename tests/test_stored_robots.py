"""The copy of a user's model that runs train on and versions hold."""

import io
import shutil
import zipfile
from pathlib import Path

import mujoco
import numpy as np
import pytest
from PIL import Image

from wurl import WurlError
from wurl.registry import robots
from wurl.skills.config.environments import NAVIGATION, ROBOT
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.mujoco.names import model_name

WEDGE = "# from {0}\nv 0 0 0\nv {1} 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"
MESH = '<geom type="mesh" mesh="link"/>'


def arm(head="", body="", place="0 0 1", title=""):
    return f"""<mujoco {title}>{head}<worldbody><body name="arm" pos="{place}"><joint name="a" axis="0 1 0"/>
    <geom size=".1" pos=".3 0 0"/>{body}</body></worldbody>
    <actuator><motor joint="a" ctrlrange="-1 1"/></actuator></mujoco>"""


@pytest.fixture
def private(tmp_path):
    folder = tmp_path / "private"
    for place, length in ("private parts", 0.1), ("private spares", 0.2):
        (folder / place).mkdir(parents=True)
        (folder / place / "link.obj").write_text(WEDGE.format(folder, length))
        Image.new("RGB", (2, 2)).save(folder / place / "paint.png")
    (folder / "private parts" / "arm.xml").write_text(arm('<asset><mesh file="link.obj"/></asset>', MESH))
    return folder


def contents(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        return b"".join(name.encode() + files.read(name) for name in files.namelist())


def assert_same_physics(file, copy):
    model, other = (mujoco.MjSpec.from_file(str(each)).compile() for each in (file, copy))
    states = []
    for each in model, other:
        mujoco.mj_step(each, data := mujoco.MjData(each), 50)
        states.append(np.r_[data.qvel, data.xpos.ravel(), each.body_mass])
    np.testing.assert_allclose(*states, rtol=0, atol=1e-4)
    assert model.ntex == other.ntex


LAYOUTS = {
    "include": '<mujoco><include file="private parts/arm.xml"/></mujoco>',
    "folders": arm(
        """<!-- made from {0} --><compiler meshdir="{0}/private parts" texturedir="private spares"/>
        <asset><mesh file="link.obj"/><texture type="2d" file="paint.png"/></asset>""",
        MESH,
    ),
    "absolute": arm(
        """<asset><mesh file="{0}/private parts/link.obj"/><mesh name="b" file="../private/private spares/link.obj"/>
        <texture name="sky" type="cube" fileup="{0}/private parts/paint.png"/>
        <hfield file="{0}/private spares/paint.png" size="1 1 1 1"/></asset>""",
        MESH + '<geom type="mesh" mesh="b"/>',
    ),
    "attach": """<mujoco><asset><model name="m" file="{0}/private parts/arm.xml"/></asset>
        <worldbody><attach model="m" body="arm" prefix="left"/></worldbody></mujoco>""",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_archive_holds_the_whole_robot_and_none_of_its_folders(private, layout):
    (file := private / "scene.xml").write_text(LAYOUTS[layout].format(private))
    spec = mujoco.MjSpec.from_file(str(file))
    spec.compile()
    spec.encode(str(private / "robot.mjz"))  # MuJoCo's own archive, which is what wurl 0.1.0 stored
    with zipfile.ZipFile(private / "robot.mjz") as files, zipfile.ZipFile(released := io.BytesIO(), "w") as ordered:
        for name in sorted(files.namelist(), key=lambda name: name != "model.xml"):
            ordered.writestr(name, files.read(name))
    assert b"private" in contents(released.getvalue())

    archives = [robots.archive_of(robots.pinned(str(each))) for each in (file, private / "robot.mjz")]
    for archive in *archives, robots.without_paths(released.getvalue()):
        assert b"private" not in contents(archive)
        assert robots.without_paths(archive) == archive
        assert_same_physics(file, robots.unpacked(archive))


@pytest.mark.parametrize(
    "text",
    [
        arm(place="4500000.25 0 1"),
        arm(body='<inertial pos=".1 0 0" mass="1" diaginertia=".1000004 .1000004 .2000007"/>'),
    ],
)
def test_a_model_that_rounding_would_change_is_copied_exactly(tmp_path, text):
    (file := tmp_path / "arm.xml").write_text(text)
    assert_same_physics(file, robots.pinned(str(file)))


def test_a_model_that_mujoco_cannot_copy_is_refused(private):
    (private / "private parts" / "arm.xml").write_text(arm('<compiler boundinertia="3"/>'))
    (file := private / "scene.xml").write_text(LAYOUTS["attach"].format(private))
    with pytest.raises(WurlError, match="same physics"):
        robots.pinned(str(file))


def test_a_damaged_archive_is_named():
    with pytest.raises(WurlError, match="damaged"):
        robots.unpacked(b"PK")


def test_a_users_folder_called_robots_is_not_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("WURL_HOME", str(tmp_path))
    (file := tmp_path / "robots" / "mine" / "arm.xml").parent.mkdir(parents=True)
    file.write_text(arm())
    copy = Path(robots.pinned(str(file)))
    assert copy != file and robots.archive_of(str(copy))
    assert robots.pinned(str(copy)) == str(copy)

    edited = tmp_path / "work" / "robots" / copy.parent.name / copy.name
    assert robots.pinned(str(edited)) == str(copy)  # a config from a home that has moved
    shutil.copytree(copy.parent, edited.parent)
    edited.write_text(arm(place="0 0 2"))
    assert_same_physics(edited, robots.pinned(str(edited)))


@pytest.mark.parametrize(
    ("file", "title", "name"),
    [
        ("quadruped.xml", 'model="Rex"', "quadruped"),
        ("scene.xml", 'model="go2 scene"', "go2"),
        ("scene_mjx.xml", "model='left hand scene'", "left_hand"),
        ("mjx_scene.xml", 'model="scene"', "go1"),
        ("scene.xml", "", "go1"),
    ],
)
def test_a_scene_is_named_after_its_robot(tmp_path, file, title, name):
    (tmp_path / "go1_mjx.xml").write_text(arm())
    (tmp_path / file).write_text(f'<mujoco {title}><include file="go1_mjx.xml"/></mujoco>')
    copy = robots.pinned(str(tmp_path / file))
    assert model_name(str(tmp_path / file)) == make_env(ROBOT, {"xml_file": copy}, 1, 0).name == name


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_names_arrive_in_either_encoding(tmp_path, encoding):
    text = arm('<!-- été --><keyframe><key name="début"/></keyframe>').replace('"a"', '"épaule"')
    (file := tmp_path / "arm.xml").write_text(text.replace('"arm"', '"bras levé"'), encoding)
    for each in str(file), robots.pinned(str(file)):
        env = make_env(ROBOT, {"xml_file": each, "keyframe": "début"}, 1, 0, features="body:bras levé")
        assert env.column_names[:2] == ["qpos.épaule", "qvel.épaule"]
        assert env.arguments["root"] == "bras levé"
    file.write_text(text.replace('joint="épaule"', 'joint="égaré"'), encoding)
    with pytest.raises(WurlError, match="égaré"):
        robots.pinned(str(file))


@pytest.mark.parametrize("stored", [["qpos.a", "qvel.a"], ["qpos.a", "qvel.a", "act.actuator0"]])
def test_a_stored_model_gets_the_columns_that_it_was_trained_on(tmp_path, stored):
    (file := tmp_path / "arm.xml").write_text(arm().replace("<motor", '<general dyntype="filter"'))
    kwargs = {"xml_file": str(file)}
    metadata = {"observation_space": {"names": stored}}
    assert make_env(ROBOT, robots.as_trained(ROBOT, kwargs, metadata), 1, 0).column_names == stored
    route = robots.as_trained(NAVIGATION, {"env": ROBOT, "env_kwargs": kwargs}, metadata)
    assert make_env(ROBOT, route["env_kwargs"], 1, 0).column_names == stored
    file.write_text(arm())
    assert robots.as_trained(ROBOT, kwargs, metadata) == kwargs
