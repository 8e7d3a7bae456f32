"""Prints options.md from the option models and the presets: `python docs/make_options.py > docs/options.md`."""

from pathlib import Path

from wurl.pipeline.cli.commands import COMMANDS
from wurl.skills.config.environments import ENVIRONMENTS
from wurl.skills.config.findings import Fit, Survey
from wurl.skills.config.guided import Evolving, Exploring, Guided, Imitating, TrustRegionTraining
from wurl.skills.config.methods import LEARNERS, METHODS
from wurl.skills.config.options import ControllerTraining, OnPolicy, Pretraining, RobotModel, Route, Running, Training
from wurl.skills.config.parsing import Options, spelled
from wurl.skills.config.resolve import resolve_policy
from wurl.skills.envs.survey import resolved, resolved_controller

OTHER = Survey("other", [])
POINTS = [env for env, known in ENVIRONMENTS.items() if known.skills.always]
ROBOT = str(Path(__file__).parents[1] / "examples/quadruped.xml")
TABLE_1 = ["HalfCheetah-v5", "wurl/Ant-v0", "Humanoid-v5"]
INTRODUCTION = """# Options

Made by `docs/make_options.py`. Each option is a flag (`--per-stage 2`), a keyword of the Python function, a parameter
of the deployment (`-p per_stage=2`) and a key of a `--config` file in YAML, JSON or TOML. Flags win over the file, and
both win over the environment's preset.
No default depends on the machine. Lists are written `0,1,5-7`, and the empty one `none`.

The same seed and `steps` give the same skills on the same CPU. However small its budget, a stage runs up to two
rollouts and three episodes in every simulation. A budget does not cover evaluation."""


def table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n## {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")


def options(title: str, model: type[Options], *parents: type[Options]) -> None:
    rows, inherited = [], {key: field for parent in parents for key, field in parent.model_fields.items()}
    for key, field in model.model_fields.items():
        if key not in inherited or inherited[key].default != field.default:
            default = "required" if field.is_required() else "" if field.default is None else spelled(field.default)
            rows.append([f"`{key}`", default, str(field.description)])
    if rows:
        table(title, ["Option", "Default", "Meaning"], rows)


def presets(title: str, configs: dict[str, Training], hidden: set[str], only_varying: bool = False) -> None:
    def cell(config: Training, key: str) -> str:
        value = getattr(config, key)
        is_run = key == "ignore" and len(value) > 4
        return f"{len(value)} columns" if is_run else spelled(value)

    fields = type(next(iter(configs.values()))).model_fields
    changed = [key for key in fields if any(getattr(c, key) != fields[key].default for c in configs.values())]
    rows = [[f"`{key}`", *(cell(config, key) for config in configs.values())] for key in changed if key not in hidden]
    table(title, ["Option", *configs], [row for row in rows if len(set(row[1:])) > only_varying])


print(INTRODUCTION)
options("Every command that trains", Running, Options)
options("All of those but extend and compare", Training, Running)
options("pretrain, train-controller and trpo", OnPolicy, Training)
options("pretrain", Pretraining, OnPolicy)
options("run, beside those of pretrain", COMMANDS["run"].options, Pretraining)
options("extend", COMMANDS["extend"].options, Running)
options("compare", COMMANDS["compare"].options, Running)
options("train-controller", ControllerTraining, OnPolicy)
options("es, imitate and trpo", Guided, Training)
options("es and imitate", Evolving, Guided)
options("es", Exploring, Evolving)
options("imitate", Imitating, Evolving)
options("trpo", TrustRegionTraining, Guided, OnPolicy)
for name in ("evaluate", "find", "report", "play", "alias", "export", "import", "up", "deploy"):
    options(name, COMMANDS[name].options, Options)
options("wurl/Navigation-v0", Route)
options("wurl/Robot-v0", RobotModel)
presets("Presets for 10 skills", {env: resolved(Pretraining(env=env)) for env in POINTS}, {"env", "name"})
surveyed = {Path(env).name: resolved(Pretraining(env=env)) for env in ("Ant-v5", "Hopper-v5", "Humanoid-v5", ROBOT)}
presets("What a survey gives for some bodies", dict(surveyed), {"env", "env_kwargs", "name"})
posing = {env: resolved(Pretraining(env=env, features="observation")) for env in TABLE_1}
presets("Presets for 10 skills of a body, with other features than position", dict(posing), {"env", "name"})
for env in ("wurl/FreeRun-v0", "Ant-v5"):
    changes = {method: {"method": method} for method in METHODS} | {"learned": {"features": "learned"}}
    changes["plain apwd"] = {"steering": "none"}
    changed = {
        name: resolved(Pretraining(env=env, **own))
        for name, own in (changes | {name: {"learner": name} for name in LEARNERS if name != "ppo"}).items()
    }
    presets(f"Presets for each method on {env}", dict(changed), {"env", "name", "method"}, only_varying=True)
tasks = {
    task: resolved_controller(ControllerTraining(library="x", task=task), Route(), Fit())
    for task in [*(known.task for known in ENVIRONMENTS.values() if known.task), "Pendulum-v1", "Reacher-v5"]
}
presets(
    "Presets for controllers, and what a survey gives",
    dict(tasks),
    {"task", "name", "library"},
)
for model, required in ((Exploring, {}), (Imitating, {"demos": ""}), (TrustRegionTraining, {})):
    envs = [env for env, known in ENVIRONMENTS.items() if model.method in known.policies]
    configs = {env: resolve_policy(model(env=env, **required), OTHER) for env in [*envs, "other"]}
    presets(f"Presets for {model.method}", dict(configs), {"env", "name", "demos"})
