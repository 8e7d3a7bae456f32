"""Results as text, each ending with what to type next."""

from typing import Any

from wurl.registry.pages import SCORES
from wurl.skills.presets import TASKS

Result = dict[str, Any]


def _table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def _scores(result: Result) -> None:
    print(f"{result['reference']}: {result['headline']}")
    if "seconds" in result:
        print(f"  trained for {result['steps']:,} steps in {result['seconds']:.1f} s")
    _table([[name, f"{value:.5g}", SCORES.get(name, "")] for name, value in result["scores"].items()])


def _next_steps(*results: Result) -> None:
    steps = [[f"wurl export {r['reference']} --output {r['name']}.onnx", "one file, for onnxruntime"] for r in results]
    if (last := results[-1])["kind"] == "library" and last["env"] in TASKS:
        steps.append([f"wurl train-controller {last['reference']}", "learn to navigate on these skills"])
    print("\nNext:")
    _table([*steps, ["wurl up", "browse the registry and the trajectory pictures"]])


def trained(result: Result) -> None:
    _scores(result)
    _next_steps(result)


def pipeline(result: Result) -> None:
    _scores(result["library"])
    _scores(result["controller"])
    _next_steps(result["library"], result["controller"])


def details(result: Result) -> None:
    _scores(result)
    if not result["skills"]:
        return
    print()
    cards = [[str(card["skill"]), str(card["nearest_skill"]), f"{card['nearest_wd']:.3f}"] for card in result["skills"]]
    _table([["skill", "nearest", "distance"], *cards])


def exported(result: Result) -> None:
    print(f"Wrote {result['output']}: {result['headline']}")


def versions(result: Result) -> None:
    if not result["versions"]:
        print("Nothing is registered yet. `wurl run` trains a library and a controller in under a minute.")
        return
    rows = [["version", "kind", "environment", "skills", "scores", "aliases"]]
    for version in result["versions"]:
        tags = version["tags"]
        scores = ", ".join(f"{name} {tags[name]}" for name in ("nearest_wd", "dsr", "return") if name in tags)
        facts = [tags.get(key, "") for key in ("kind", "env", "skills")]
        rows.append([version["reference"], *facts, scores, ", ".join(version["aliases"])])
    _table(rows)


def serving(api: str, mlflow: str) -> None:
    print(
        f"""Prefect          {api.removesuffix("/api")}
MLflow registry  {mlflow}/#/models

In a second terminal:
  export PREFECT_API_URL={api} DO_NOT_TRACK=1
  prefect deployment run pretrain-skills/default

Ready. Ctrl-C stops everything.""",
        flush=True,
    )
