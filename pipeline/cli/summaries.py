"""Results as text, each ending with what to type next."""

import shlex
from typing import Any

from wurl.pipeline import Result
from wurl.registry import pages
from wurl.registry.text import as_list, filled_columns, printable, shown
from wurl.skills.config.controllers import has_default_task
from wurl.skills.config.parsing import spelled

CARD_NUMBERS = {  # column: (the card's entry, its format, its unit)
    "heading": ("heading", "z.0f", "°"),
    "speed": ("speed", ".3g", ""),
    "distance": ("distance", ".3g", ""),
    "forward": ("forward", "z.2f", ""),
    "left": ("sideways", "z.2f", ""),
    "turn": ("turn", "z.0f", "°/s"),
    "repeatable": ("repeatability", ".0%", ""),
    "falls": ("fall_rate", ".0%", ""),
    "saturated": ("saturation", ".0%", ""),
    "smooth": ("smoothness", ".0%", ""),
}
COMPARED = ["nearest_wd", "closest_pair_wd", "all_pairs_wd", "dsr", "coverage", "fall_rate", "return"]
COMPARED += ["controller_return", "steps", "seconds"]


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def _table(rows: list[list[str]]) -> None:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def _scores(result: Result) -> None:
    _say(f"{result['reference']}: {result['headline']}")
    if "seconds" in result:
        _say(f"  trained for {shown(result.get('steps'), ',')} steps in {shown(result['seconds'], '.1f')} s")
    _table(filled_columns([["score", "value", "constant actions", ""], *map(list, pages.scores(result, ".5g"))]))
    _say(*(f"  {note}" for note in pages.notes(result)))
    if result.get("alias"):
        _say(f"  It is now {result['alias']}.")


def _next_steps(*results: Result) -> None:
    steps = [[pages.export_command(result["reference"]), "one file, for onnxruntime"] for result in results]
    last = results[-1]
    reference = shlex.quote(last["reference"])
    if last["kind"] == "library":
        env = last["env"]
        more = "" if has_default_task(env) else " --task ID"
        more += f" --env {shlex.quote(env)}" if ":" in env else ""  # only the user may name a module
        steps.append([f"wurl train-controller {reference}{more}", "learn a task on these skills"])
    steps.append([f"wurl report {reference}", "one page with the map, the cards and clips"])
    _say("", "Next:")
    _table([*steps, ["wurl up", "browse the registry and the trajectory pictures"]])


def trained(result: Result) -> None:
    _scores(result)
    _next_steps(result)


def pipeline(result: Result) -> None:
    _scores(result["library"])
    _scores(result["controller"])
    _next_steps(result["library"], result["controller"])


def starts_after(card: dict[str, Any]) -> dict[int, float]:
    """How well a skill starts after each one that it has followed."""
    return {skill: start for skill, start in enumerate(as_list(card.get("after"))) if isinstance(start, int | float)}


def card_cells(card: dict[str, Any]) -> dict[str, str]:
    cells = {column: shown(card.get(entry), form, unit) for column, (entry, form, unit) in CARD_NUMBERS.items()}
    cells["nearest"] = f"{card.get('nearest_skill')} at {shown(card.get('nearest_wd'), '.3g')}"
    starts = {skill: start for skill, start in starts_after(card).items() if skill != card.get("skill")}
    worst = min(starts, key=starts.__getitem__, default=None)
    cells["worst start"] = "" if worst is None else f"{shown(starts[worst], '.0%')} after {worst}"
    cells["twins"] = ",".join(map(str, as_list(card.get("twins"))))
    return cells


def _cards(result: Result) -> None:
    rows = [
        {"gap": shown(card.get("gap"), ".3g"), "skill": str(card.get("skill"))} | card_cells(card)
        for card in pages.cards(result)
    ]
    if rows:
        print()
        _table(filled_columns([list(rows[0]), *(list(row.values()) for row in rows)]))


def details(result: Result) -> None:
    _scores(result)
    _cards(result)


def found(result: Result) -> None:
    _say(f"{result['reference']}: {result['headline']}, the best match first")
    _cards(result)


def aliased(result: Result) -> None:
    _say(f"{result['alias']} is {'no longer' if result['removed'] else 'now'} {result['reference']}")


def with_constant_actions(table: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A comparison's rows, then one for constant actions; or several, where methods differ in their control."""
    controls: list[dict[str, Any]] = []
    for row in table:
        own = row["constant_actions"]
        if any(own.items() <= control["scores"].items() for control in controls) or not own:
            continue
        label = f"constant actions, as for {row['method']}" if controls else "constant actions"
        controls.append({"method": label, "seeds": row["seeds"], "scores": own})
    return [*table, *controls]


def row_label(row: dict[str, Any]) -> str:
    """The method that was asked for, and what really paid its skills if that is something else."""
    paid_by = row.get("paid_by")
    differs = paid_by and paid_by != row["method"].partition(":")[0].lower()
    return f"{row['method']} (paid by {paid_by})" if differs else row["method"]


def comparison_rows(table: list[dict[str, Any]]) -> list[list[str]]:
    names = [name for name in COMPARED if any(name in row["scores"] for row in table)]
    body = [
        [row_label(row), str(row["seeds"]), *(_mean_and_interval(row["scores"].get(name)) for name in names)]
        for row in with_constant_actions(table)
    ]
    return [["method", "seeds", *names], *body]


def _mean_and_interval(score: dict[str, Any] | None) -> str:
    if not score:
        return ""
    decimals = sum(abs(score["mean"]) < limit for limit in (1, 10, 100))
    return " ± ".join(f"{value:,.{decimals}f}" for value in score.values() if value is not None)


def compared(result: Result) -> None:
    _say(f"{result['name']}: means over seeds, with 95% intervals")
    _table(comparison_rows(result["table"]))
    _say(f"The table and the plots are in {result['output']}, and in MLflow.")
    if result["failed"]:
        _say(f"{result['failed']} of {len(result['cells'])} cells failed; the same command tries only those again.")


def checked(result: Result) -> None:
    _say(f"{result['env']}: {result['observations']} observation columns, {result['actions']} actions")
    columns = ", ".join(result["feature_columns"][:6]) + ", ..." * (len(result["feature_columns"]) > 6)
    rows = [[name, str(value)] for name, value in result["robot"].items()]
    rows += [["features", f"{spelled(result['features'])} ({columns})"], ["skills", str(result["skills"])]]
    rows += [["training", f"{result['steps_per_second']:,.0f} steps a second"]]
    _table([*rows, ["expected", f"{result['steps']:,} steps in about {result['seconds'] / 60:.1f} minutes"]])
    _say(*(f"From a trial: {reason}." for reason in result["survey"]))
    problems = [f"Problem: {problem}." for problem in result["problems"]]
    _say(*(problems or ["No problem found."]))


def deployed(result: Result) -> None:
    _say(f"Published to the pool {result['pool']} of {result['server']}:")
    _table([[deployment] for deployment in result["deployments"]])


def exported(result: Result) -> None:
    done = f"Wrote {result['output']}:" if "output" in result else "Showed"
    _say(f"{done} {result['headline']}")


def versions(result: Result) -> None:
    if not result["versions"]:
        print("Nothing is registered yet. `wurl run` trains a library and a controller in under a minute.")
        return
    rows = [["version", "kind", "environment", "skills", "scores", "aliases", "verdict"]]
    for version in result["versions"]:
        tags = version["tags"]
        scores = ", ".join(f"{name} {tags[name]}" for name in ("nearest_wd", "dsr", "return") if name in tags)
        facts = [tags.get(key, "") for key in ("kind", "env", "skills")]
        rows.append([version["reference"], *facts, scores, ", ".join(version["aliases"]), pages.verdict(tags)])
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
