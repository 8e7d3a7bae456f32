"""Results as text, each ending with what to type next."""

from typing import Any

from wurl.pipeline import Result
from wurl.registry.pages import SCORES, twin_note
from wurl.skills.config.environments import ROBOT
from wurl.skills.config.parsing import spelled
from wurl.skills.config.presets import TASKS

CARD_COLUMNS = ["skill", "heading", "speed", "distance", "forward", "left", "turn"]
CARD_COLUMNS += ["repeatable", "falls", "saturated", "smooth", "nearest"]
CARD_COLUMNS += ["worst start", "twins"]
COMPARED = ["nearest_wd", "closest_pair_wd", "all_pairs_wd", "dsr", "coverage", "fall_rate", "return"]
COMPARED += ["controller_return", "steps", "seconds"]


def _table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def _scores(result: Result) -> None:
    print(f"{result['reference']}: {result['headline']}")
    if "seconds" in result:
        print(f"  trained for {result['steps']:,} steps in {result['seconds']:.1f} s")
    _table([[name, f"{value:.5g}", SCORES.get(name, "")] for name, value in result["scores"].items()])
    notes = [twin_note(result["skills"]), result.get("stopped") and f"No more skills were added: {result['stopped']}."]
    for note in filter(None, [*notes, result.get("alias") and f"It is now {result['alias']}."]):
        print(f"  {note}")


def _next_steps(*results: Result) -> None:
    steps = [[f"wurl export {r['reference']} --output {r['name']}.onnx", "one file, for onnxruntime"] for r in results]
    if (last := results[-1])["kind"] == "library" and last["env"] in (*TASKS, ROBOT):
        steps.append([f"wurl train-controller {last['reference']}", "learn to navigate on these skills"])
    steps.append([f"wurl report {last['reference']}", "one page with the map, the cards and clips"])
    print("\nNext:")
    _table([*steps, ["wurl up", "browse the registry and the trajectory pictures"]])


def trained(result: Result) -> None:
    _scores(result)
    _next_steps(result)


def pipeline(result: Result) -> None:
    _scores(result["library"])
    _scores(result["controller"])
    _next_steps(result["library"], result["controller"])


def card_cells(card: dict[str, Any]) -> list[str]:
    def shown(name: str, form: str) -> str:
        return "" if card.get(name) is None else format(card[name], form)

    after = enumerate(card.get("after", []))
    starts = [(start, skill) for skill, start in after if start is not None and skill != card["skill"]]
    return [
        str(card["skill"]),
        shown("heading", "z.0f") + "°" * (card.get("heading") is not None),
        *(shown(name, ".3g") for name in ("speed", "distance")),
        *(shown(name, "z.2f") for name in ("forward", "sideways")),
        shown("turn", "z.0f") + "°/s" * (card.get("turn") is not None),
        *(shown(name, ".0%") for name in ("repeatability", "fall_rate", "saturation", "smoothness")),
        f"{card['nearest_skill']} at {card['nearest_wd']:.3g}",
        "{:.0%} after {}".format(*min(starts)) if starts else "",
        ",".join(map(str, card.get("twins", []))),
    ]


def _cards(cards: list[dict[str, Any]], *leading: str) -> None:
    rows = [[*(f"{card[name]:.3g}" for name in leading), *card_cells(card)] for card in cards]
    columns = zip([*leading, *CARD_COLUMNS], *rows, strict=True)
    print()
    _table([list(row) for row in zip(*(column for column in columns if any(column[1:])), strict=True)])


def details(result: Result) -> None:
    _scores(result)
    if result["skills"]:
        _cards(result["skills"])


def found(result: Result) -> None:
    print(f"{result['reference']}: {result['headline']}, the best match first")
    _cards(result["skills"], "gap")


def aliased(result: Result) -> None:
    print(f"{result['alias']} is {'no longer' if result['removed'] else 'now'} {result['reference']}")


def comparison_rows(table: list[dict[str, Any]]) -> list[list[str]]:
    def cell(score: dict[str, Any] | None) -> str:
        if not score:
            return ""
        decimals = (
            0 if abs(score["mean"]) >= 100 else 1 if abs(score["mean"]) >= 10 else 2 if abs(score["mean"]) >= 1 else 3
        )
        return " ± ".join(f"{value:,.{decimals}f}" for value in score.values() if value is not None)

    names = [name for name in COMPARED if any(name in row["scores"] for row in table)]
    body = [[row["method"], str(row["seeds"]), *(cell(row["scores"].get(name)) for name in names)] for row in table]
    return [["method", "seeds", *names], *body]


def compared(result: Result) -> None:
    print(f"{result['name']}: means over seeds, with 95% intervals")
    _table(comparison_rows(result["table"]))
    print(f"The table and the plots are in {result['output']}, and in MLflow.")
    if result["failed"]:
        print(f"{result['failed']} of {len(result['cells'])} cells failed; the same command tries only those again.")


def checked(result: Result) -> None:
    print(f"{result['env']}: {result['observations']} observation columns, {result['actions']} actions")
    shown = ", ".join(result["feature_columns"][:6]) + ", ..." * (len(result["feature_columns"]) > 6)
    rows = [[name, str(value)] for name, value in result["robot"].items()]
    rows += [["features", f"{spelled(result['features'])} ({shown})"], ["skills", str(result["skills"])]]
    rows += [["training", f"{result['steps_per_second']:,.0f} steps a second"]]
    _table([*rows, ["expected", f"{result['steps']:,} steps in about {result['seconds'] / 60:.1f} minutes"]])
    print(
        *(f"Problem: {problem}." for problem in result["problems"]),
        sep="\n",
        end="" if not result["problems"] else "\n",
    )
    if not result["problems"]:
        print("No problem found.")


def deployed(result: Result) -> None:
    print(f"Published to the pool {result['pool']} of {result['server']}:", *result["deployments"], sep="\n  ")


def exported(result: Result) -> None:
    print(f"Wrote {result['output']}:" if "output" in result else "Showed", result["headline"])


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
