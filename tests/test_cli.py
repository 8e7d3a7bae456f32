import json
import re
import shutil

import gymnasium
import numpy as np
import onnxruntime
import pytest

import wurl
from wurl.pipeline.cli.commands import main
from wurl.pipeline.cli.config_file import read_config
from wurl.pipeline.jobs.plans import plan_pipeline
from wurl.pipeline.services.processes import free_port
from wurl.registry.store import Store
from wurl.skills.config.findings import Fit
from wurl.skills.config.options import ControllerTraining, Pipeline, Pretraining, Route
from wurl.skills.envs.survey import resolved, resolved_controller


@pytest.mark.slow
def test_a_users_own_environment_from_training_to_a_lone_file(command, tmp_path):
    done = command(
        "wurl",
        "pretrain",
        "--env",
        "user_envs:Crane-v0",
        "--skills",
        "4",
        "--json",
        HTTP_PROXY=f"http://127.0.0.1:{free_port()}",
        NO_PROXY="",
        no_proxy="",
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["reference"] == "crane/1"
    assert result["scores"]["closest_pair_wd"] > 3  # running to the four corners gives 5.1
    assert result["scores"]["dsr"] > 0.95

    wurl.export("crane", tmp_path / "crane.onnx")
    (tmp_path / "empty").mkdir()
    alone = onnxruntime.InferenceSession(shutil.move(tmp_path / "crane.onnx", tmp_path / "empty"))
    registered, env = wurl.load("crane"), gymnasium.make("user_envs:Crane-v0")
    observation, _ = env.reset(seed=0)
    for _ in range(50):
        (action,) = alone.run(None, {"observation": observation[None].astype(np.float32), "skill": np.array([2])})
        np.testing.assert_array_equal(action[0], registered.act(observation, 2))
        observation, *_ = env.step(action[0].astype(float))

    with pytest.raises(wurl.WurlError, match="--env user_envs:Crane-v0"):
        wurl.evaluate("crane")
    assert wurl.evaluate(tmp_path / "empty/crane.onnx", env="user_envs:Crane-v0")["scores"] == result["scores"]


@pytest.mark.slow
def test_a_failed_run_registers_nothing(command):
    done = command(
        "wurl", "pretrain", "--env", "user_envs:Crane-v0", "--name", "doomed", "--env-kwargs", '{"breaks_after": 300}'
    )
    assert done.returncode == 1
    assert done.stderr.endswith("NaN or infinity in column 2 of its observation\n")
    assert "Traceback" not in done.stderr
    store = Store()
    assert "doomed" not in [model.name for model in store.client.search_registered_models()]
    (run,) = store.client.search_runs([store.experiment_id], "run_name = 'doomed'")
    assert run.info.status == "FAILED"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pretrain --skills 1", "skills: a library needs at least 2"),
        ("pretrain --steps 5 --minutes 1", "not both"),
        ("pretrain --minutes nan", "minutes"),
        ("pretrain --name a/b", "name: must be"),
        ("pretrain --name freerun-controller", "holds a controller"),
        ("pretrain --features speed", "position, observation, x, y, vx, vy"),
        ("pretrain --env-kwargs {oops", "env_kwargs"),
        ("pretrain --env Nothing-v0", "Nothing"),
        ("pretrain --ignore 0,9", "columns 0 to 3"),
        ("pretrain --env Pendulum-v1 --features position", "reports none"),
        ("pretrain --device cuda:99", "GPUs"),
        ("pretrain --config missing.yaml", "cannot read"),
        ("run --env wurl/TreeMaze-v0", "pays no reward"),
        ("run --task Pendulum-v1", "3 columns"),
        ("train-controller freerun --task wurl/AntNavigation-v0", "action space"),
        ("train-controller freerun-controller", "not a library"),
        ("evaluate freerun --env wurl/FreeRunNavigation-v0", "6 observation columns"),
        ("show nothing", "nothing is registered as 'nothing'"),
        ("show freerun/99", "no version 99"),
        ("show freerun@nobody", "no alias 'nobody'"),
        ("pretrain --env FreRun-v0", "Did you mean wurl/FreeRun-v0?"),
        ("pretrain --steering places --smoothness 1", "cannot heed smoothness"),
        ("pretrain --position 0-3", "one to three columns"),
        ("pretrain --scored-on 9", "columns 0 to 3"),
        ("pretrain --skills 257", "up to 256"),
        ("extend freerun --skills 250", "at most 256"),
        ("extend freerun-controller", "not a library"),
        ("pretrain --require nearest>3", "the scores of a library are"),
        ("pretrain --require dsr=1", "must be conditions"),
        ("alias freerun latest", "reserves"),
        ("train-controller freerun --goals 1,2,3", "needs 2 numbers"),
        ("find freerun", "either"),
        ("show gone.onnx", "cannot read gone.onnx"),
        ("export freerun --output x.onnx --skill 10", "0 to 9"),
        ("export x.onnx --output ./x.onnx --skill 0", "would overwrite"),
    ],
)
def test_bad_input_gets_one_line_before_any_training(demo, capsys, line, message):
    store = Store()
    runs = len(store.client.search_runs([store.experiment_id]))
    assert main(line.split()) == 1
    out, error = capsys.readouterr()
    assert message in error
    assert (out, error.count("\n")) == ("", 1)
    assert len(store.client.search_runs([store.experiment_id])) == runs


@pytest.mark.parametrize("task", ["wurl/FreeRunNavigation-v0", "wurl/AntNavigation-v0"])
def test_help_shows_the_defaults_that_a_controller_gets(capsys, task):
    with pytest.raises(SystemExit, match="0"):
        main(["train-controller", "--help"])
    shown = " ".join(capsys.readouterr().out.split()).replace("- v0", "-v0")
    config = resolved_controller(ControllerTraining(library="x", task=task), Route(), Fit())
    for option in ("simulations", "rollout_steps", "discount", "learning_rate"):
        general, *presets = re.search(rf"{option.upper()} [^\]-]*? Default: (.*?)\. -", shown)[1].split("; ")
        used = next((own.split()[0] for own in presets if own.endswith(task)), general)
        assert float(used) == getattr(config, option)


def test_an_unknown_flag_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["pretrain", "--skils", "3"])
    assert "--skils" in capsys.readouterr().err
    with pytest.raises(wurl.WurlError, match="no option 'skils'"):
        wurl.pretrain(skils=3)


@pytest.mark.parametrize("line", ["list", "show freerun", "show freerun-controller", "evaluate freerun-controller"])
def test_results_print_as_text_and_as_json(demo, capsys, line):
    assert main(line.split()) == 0
    assert "freerun/1" in capsys.readouterr().out
    assert main([*line.split(), "--json"]) == 0
    assert "freerun/1" in str(json.loads(capsys.readouterr().out))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.yaml", b"skills: 3\nper-stage: 2\nsteps: 1e5\nignore: 0,1\n"),
        ("a.YML", "Skills: 3\r\nper_stage: 2\r\nsteps: 100000\r\nignore: [0, 1]\r\n".encode("utf-16")),
        ("a.json", '{\n\t"skills": 3, "per_stage": 2, "steps": 1e5, "ignore": [0, 1]}'.encode("utf-8-sig")),
        ("a.toml", 'skills = 3\nper_stage = 2\nsteps = 100_000\nignore = "0-1"\n'.encode("utf-8-sig")),
    ],
)
def test_config_files_as_people_save_them(tmp_path, file, content):
    (tmp_path / file).write_bytes(content)
    expected = Pretraining(skills=3, per_stage=2, steps=100_000, ignore=(0, 1))
    assert Pretraining.parse(read_config(tmp_path / file, {})) == expected
    overridden = Pretraining.parse(read_config(tmp_path / file, {"skills": "5", "minutes": "2"}))
    assert (overridden.skills, overridden.minutes, overridden.steps) == (5, 2, None)


def test_a_pipeline_passes_its_environments_arguments_to_the_same_task():
    crane = "user_envs:Crane-v0"
    _, controller = plan_pipeline(Pipeline(env=crane, env_kwargs={"speed": 2}, task=crane))
    assert controller["task_kwargs"] == {"speed": 2}


def test_a_pipeline_names_its_environment_for_the_goals():
    _, controller = plan_pipeline(Pipeline(env="gymnasium:Swimmer-v5", goals=2))
    assert controller["env"] == "gymnasium:Swimmer-v5"


def test_a_deleted_experiment_does_not_block_training():
    store = Store()
    store.client.delete_experiment(store.experiment_id)
    with Store().run("after-deletion", {}) as run_id:
        assert store.client.get_run(run_id).info.status == "RUNNING"


def test_accents_make_one_name_however_they_are_encoded():
    assert Pretraining(name=" cafe\u0301 ").name == "caf\u00e9"


def test_a_stored_config_resolves_to_itself():
    config = resolved(Pretraining(env="Ant-v5", minutes=1))
    assert resolved(Pretraining.parse(json.loads(config.model_dump_json()))) == config


@pytest.mark.slow
def test_es_then_imitation_of_its_policy(command, tmp_path):
    done = command("wurl", "es", "--env", "wurl/PointWall-v0", "--steps", "2e5", "--name", "dodger", "--json")
    assert done.returncode == 0, done.stderr
    expert = json.loads(done.stdout)
    assert (expert["reference"], expert["kind"], expert["method"]) == ("dodger/1", "policy", "es")
    curve = Store().client.get_metric_history(expert["run_id"], "training/return")
    assert curve[-1].value > curve[0].value + 100

    wurl.export("dodger", tmp_path / "dodger.onnx")
    assert wurl.evaluate(tmp_path / "dodger.onnx")["scores"] == expert["scores"]
    assert "learned by es" in command("wurl", "show", "dodger").stdout

    pupil = wurl.imitate(
        env="wurl/PointWall-v0", demos="dodger", steps=100_000, embedding=lambda seen, acted, paid: seen[::10, :2]
    )
    curve = Store().client.get_metric_history(pupil["run_id"], "training/distance")
    assert curve[-1].value < curve[0].value / 2


@pytest.mark.slow
def test_trpo_on_a_users_environment_from_a_config_file(command, tmp_path):
    (tmp_path / "trpo.yaml").write_text("env: user_envs:DictCrane-v0\nsteps: 4000\nname: lifter\n")
    done = command("wurl", "trpo", "--config", tmp_path / "trpo.yaml", "--embedding", "state_visits")
    assert done.returncode == 0, done.stderr
    assert "wurl export lifter/1" in done.stdout
    env = gymnasium.make("user_envs:DictCrane-v0")
    observation = gymnasium.spaces.flatten(env.observation_space, env.reset(seed=0)[0])
    assert env.action_space.contains(wurl.load("lifter").act(observation).astype(float))
