"""Growing a library, and finding things in it."""

import json

import gymnasium
import numpy as np
import pytest
from conftest import TESTS, execute
from test_learning import grow

import wurl
from wurl.pipeline.cli.commands import main
from wurl.registry.bundles import annotated
from wurl.registry.store import Store
from wurl.skills.config.options import ControllerTraining, Extending, Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.survey import resolved
from wurl.skills.evaluation.scores import evaluate

CRANE = {"env": "user_envs:Crane-v0", "skills": 2, "steps": 3000, "simulations": 4, "rollout_steps": 50}


def same_old_actions(parent, child):
    rng = np.random.default_rng(0)
    observations, skills = rng.normal(0, 2, (300, parent.observation_size)), rng.integers(len(parent), size=300)
    return np.array_equal(parent.act(observations, skills), child.act(observations, skills))


@pytest.mark.slow
def test_extending_keeps_the_old_skills_and_their_controller(command):
    execute(Pretraining(skills=3, per_stage=1, steps=300_000, name="family", alias="champion"))
    execute(ControllerTraining(library="family@champion", steps=20_000, simulations=16))
    pilot = wurl.load("family-controller").content

    done = command("wurl", "extend", "family", "--skills", 2, "--steps", "1e5", "--alias", "champion", "--json")
    assert done.returncode == 0, done.stderr
    child = json.loads(done.stdout)
    assert (child["reference"], child["parent"], child["stages"]) == ("family/2", "family/1", [1, 2, 3, 4, 5])
    assert child["scores"]["closest_pair_wd"] > 3
    assert not child["env_changed"]
    assert same_old_actions(wurl.load("family/1"), wurl.load("family@champion"))
    assert wurl.load("family-controller").content == pilot
    assert wurl.show("family-controller")["library"] == "family/1"


@pytest.mark.slow
def test_new_headings_need_no_training_and_take_the_widest_gaps(monkeypatch):
    monkeypatch.setattr("wurl.skills.evaluation.scores.CHAINS", 2)
    execute(Pretraining(env="wurl/Ant-v0", skills=3, steps=500_000, name="walkers", episodes=3))
    monkeypatch.setattr("wurl.skills.learners.ppo.PPO.update", None)
    child = execute(Extending(library="walkers", skills=3, episodes=3))
    assert same_old_actions(wurl.load("walkers/1"), wurl.load("walkers/2"))
    assert child["scores"]["closest_pair_wd"] > 0.3 * wurl.show("walkers/1")["scores"]["closest_pair_wd"] > 0.5


@pytest.mark.slow
def test_a_changed_robot_is_reported_and_its_module_must_be_named(capsys):
    execute(Pretraining(name="hoist", **CRANE))
    for attempt in (
        lambda: execute(Extending(library="hoist")),
        lambda: execute(ControllerTraining(library="hoist", goals=2)),
        lambda: wurl.play("hoist", output="never.gif"),
    ):
        with pytest.raises(wurl.WurlError, match="--env user_envs:Crane-v0"):
            attempt()
    assert not wurl.evaluate("hoist", env=CRANE["env"], episodes=3)["env_changed"]
    capsys.readouterr()
    assert execute(Extending(library="hoist", env=CRANE["env"], env_kwargs={"speed": 0.11}, steps=500))["env_changed"]
    assert capsys.readouterr().err.startswith("user_envs:Crane-v0 behaves differently")


def test_a_module_inside_a_stored_task_is_not_imported(tmp_path):
    controller = wurl.load(TESTS / "stored/format-1/controller.onnx")
    nested = {"env": "wurl/Navigation-v0", "env_kwargs": {"env": "unwanted:Body-v0"}}
    for kwargs in ({"env": "unwanted:Body-v0"}, nested, nested | {"env_kwargs": json.dumps(nested["env_kwargs"])}):
        (tmp_path / "c.onnx").write_bytes(annotated(controller, env="wurl/Navigation-v0", env_kwargs=kwargs).content)
        for given in ({}, {"env": "wurl/Navigation-v0"}):
            with pytest.raises(wurl.WurlError, match="names the module"):
                wurl.evaluate(tmp_path / "c.onnx", **given)


def test_an_id_without_its_version_is_no_way_around_that(tmp_path):
    controller = wurl.load(TESTS / "stored/format-1/controller.onnx")
    for env, kwargs in {
        "wurl/Navigation": {"env": "unwanted:Body-v0"},
        "wurl/FreeRun": {"name": "unwanted:Body-v0"},
    }.items():
        (tmp_path / "c.onnx").write_bytes(annotated(controller, env=env, env_kwargs=kwargs).content)
        with pytest.raises(wurl.WurlError, match=f"Did you mean {env}-v0"):
            wurl.evaluate(tmp_path / "c.onnx")


def test_a_diayn_library_cannot_be_extended():
    execute(Pretraining(method="diayn", skills=2, steps=5000, name="fixed", episodes=3))
    with pytest.raises(wurl.WurlError, match="cannot add any to fixed"):
        execute(Extending(library="fixed"))


@pytest.mark.slow
def test_auto_stops_when_a_skill_is_no_longer_distinct():
    growth = grow(skills="auto", distinct=0.5, most_skills=12, steps=400_000, simulations=32)
    assert 4 <= len(growth.skills) == len(growth.samples) <= 9  # eight directions and one at rest
    assert "the next skill was only" in growth.stopped


def test_twins_are_retrained_and_then_named(capsys):
    stuck = CRANE | {"env_kwargs": {"speed": 0}, "steps": 12_000, "skills": 3, "steering": "none"}
    growth, restarts = Growth(resolved(Pretraining(**stuck))), []
    growth.sharing.start_again = lambda learner, which: restarts.append(growth.finished)
    while not growth.done:
        growth.train_stage()
    assert 1 in restarts
    assert 0 not in restarts

    result = execute(Pretraining(name="clones", episodes=4, **stuck | {"steps": 1000}))
    assert result["skills"][0]["twins"]
    assert main(["show", "clones"]) == 0
    assert "Twins" in capsys.readouterr().out
    assert "Twins" in Store().find("clones").description


def test_cards_of_known_runs():
    table = np.array([(1, 0), (0, -1), (0, 0), (1, 0)], np.float32)
    east, south, rest, _ = evaluate(
        lambda _, skill: table[skill], 4, "wurl/FreeRun-v0", {}, "position", 100, 0, 4
    ).cards
    assert (east["heading"], south["heading"], rest["distance"]) == (0, -90, 0)
    assert (south["distance"], south["speed"]) == pytest.approx((9.52, 0.952), abs=0.01)
    assert (east["twins"], south["twins"], south["repeatability"]) == ([3], [], pytest.approx(1, abs=0.01))
    assert (south["saturation"], rest["saturation"], south["smoothness"], south["fall_rate"]) == (0.5, 0, 1, 0)
    assert east["after"][3] > 0.95 > east["after"][1]
    assert rest["after"] == [1, 1, 1, 1]


def test_find_toward_a_point(demo, capsys):
    assert main(["find", "freerun", "--toward", "-30,40", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["skills"][0]["heading"] == pytest.approx(127, abs=25)
    with pytest.raises(wurl.WurlError, match="X,Y"):
        wurl.find("freerun", toward="1,2,3")


@pytest.mark.parametrize("layout", ["x,y", "X (m);Y (m)", "observations"])
def test_find_like_a_trajectory(library, tmp_path, layout):
    env, states = gymnasium.make("wurl/FreeRun-v0"), []
    states.append(env.reset()[0])
    for _ in range(60):
        states.append(env.step(library.act(states[-1], 6))[0])
    file = tmp_path / ("run.npz" if layout == "observations" else "run.csv")
    if layout == "observations":
        np.savez(file, observations=states)
    else:
        rows = [f"{x + 50:.4f};{y:.4f}".replace(*(".," if ";" in layout else ";,")) for x, y, *_ in states]
        file.write_text("\n".join([layout, *rows]), "utf-8-sig")
    best, second, *_ = wurl.find("freerun", like=file)["skills"]
    assert (best["skill"], best["gap"] < second["gap"] / 5) == (6, True)


def test_a_file_travels_to_another_store_and_takes_an_alias(library, tmp_path, monkeypatch):
    wurl.export("freerun", tmp_path / "my skills.onnx")
    monkeypatch.setenv("WURL_HOME", str(tmp_path / "other"))
    assert wurl.import_file(tmp_path / "my skills.onnx")["reference"] == "my-skills/1"
    assert main(["alias", "my-skills", "best"]) == 0
    assert wurl.load("my-skills@best").content == library.content
    assert main(["alias", "my-skills", "best", "--remove"]) == 0
    with pytest.raises(wurl.WurlError, match="no alias"):
        wurl.load("my-skills@best")


def test_an_alias_moves_only_if_the_requirements_hold(demo):
    with pytest.raises(wurl.WurlError, match=r"nearest_wd is 3\.\d+, not >= 30. gate did not move"):
        wurl.evaluate("freerun", require="dsr>0.5, nearest_wd>=30", alias="gate", episodes=3)
    with pytest.raises(wurl.WurlError, match="no alias"):
        wurl.load("freerun@gate")
    assert wurl.evaluate("freerun", require="nearest_wd>=3", alias="gate", episodes=3)["alias"] == "freerun@gate"
    Store().client.delete_registered_model_alias("freerun", "gate")


def test_goals_make_a_task_of_the_stock_ant():
    task = gymnasium.make("wurl/Navigation-v0", env="Ant-v5", goals="3,0; -3,1")
    observation, info = task.reset(seed=0)
    assert observation.shape == (107,)
    assert observation[-2:] == pytest.approx([3 - info["x_position"], -info["y_position"]])
    task.unwrapped.batch.body.qpos[0, :2] = 2.5, 0
    observation, reward, *_ = task.step(np.zeros(8))
    assert (reward, observation[-2:]) == (50, pytest.approx([-5.5, 1], abs=0.1))


@pytest.mark.slow
def test_random_goals_give_a_controller_that_generalises(demo):
    scores = execute(ControllerTraining(library="freerun", goals="random", steps=1_500_000, name="roamer"))["scores"]
    assert scores["return"] > 135
