"""Verdicts and constant actions wherever a version is shown, and metadata that stays text there."""

import ast
import json
import shlex
from html import unescape

import pytest
from conftest import TESTS, execute
from markdown_it import MarkdownIt

import wurl
from wurl.pipeline.cli import summaries
from wurl.pipeline.cli.commands import main
from wurl.pipeline.compare import table
from wurl.pipeline.report.page import render
from wurl.registry import pages
from wurl.registry.store import Store
from wurl.skills.config.options import Pretraining

STORED = TESTS / "stored/format-1"
ODD = "\x1b[2J\x9b\u202e\r\n\n# <img src=x> [a](b) ![c](d) *e* `f` ``` | www.example.com https://example.com"
JUDGED = {
    "verdict": "twins",
    "verdict_reason": "2 of its 3 skills behave as another one does",
    "constant_actions": {"nearest_wd": 1.234},
    "reward_terms": ["apwd", "fall_penalty"],
}


def library_with(card=None, **metadata):
    model = wurl.load(STORED / "library.onnx")
    model.metadata |= metadata
    model.metadata["skills"][0] |= card or {}
    return model


def printed(model, capsys):
    result = model.summary("name/1")
    summaries.trained(result)
    summaries.details(result)
    summaries.found(result)
    summaries.exported(result)
    tags = pages.tags(model)
    summaries.versions({"versions": [{"reference": "name/1", "aliases": [], "tags": tags | {"env": ODD}}]})
    return capsys.readouterr().out


def markup(markdown):
    """The kinds of element that a renderer makes of it."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return {token.type for block in blocks for token in (block, *(block.children or ()))}


def test_the_verdict_the_control_and_the_rewards_are_shown_everywhere(capsys):
    model = library_with(**JUDGED)
    for text in (printed(model, capsys), pages.page(model, "name/1").replace("\\", ""), render(model, "name", [], "")):
        assert "Verdict: twins; 2 of its 3 skills behave as another one does." in text
        assert "Paid by: apwd, fall_penalty." in text
        assert "1.234" in text
    tags = pages.tags(model)
    assert (tags["verdict"], tags["verdict_reason"]) == (JUDGED["verdict"], JUDGED["verdict_reason"])
    assert (tags["constant_actions_nearest_wd"], tags["reward_terms"]) == ("1.234", "apwd, fall_penalty")


@pytest.mark.parametrize("name", ["library", "controller", "policy", "rover-skill"])
def test_a_file_without_a_verdict_says_so(name, capsys):
    model = wurl.load(STORED / f"{name}.onnx")
    for text in (printed(model, capsys), pages.page(model, "name/1"), render(model, "name", [], "")):
        assert "Verdict: not judged" in text
        assert "onstant actions" not in text


def test_a_library_without_a_verdict_gets_one_from_evaluate(capsys):
    assert main(["evaluate", str(STORED / "library.onnx"), "--episodes", "3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["constant_actions"]["nearest_wd"] > 0
    assert f"{result['scores']['nearest_wd']:.3g}" in result["verdict_reason"]


@pytest.mark.slow
def test_a_library_of_twins_is_registered_as_such_and_never_promoted(capsys):
    given = {"env": "odd_envs:Drifter-v0", "env_kwargs": {"speed": 0}, "skills": 2, "steps": 200, "simulations": 4}
    with pytest.raises(wurl.WurlError, match="nearest_wd is 0, not > 0"):
        execute(Pretraining.parse(given | {"name": "adrift", "require": "nearest_wd>0", "alias": "champion"}))
    version = Store().find("adrift")
    assert (version.tags["verdict"], version.aliases) == ("twins", [])
    assert version.description.splitlines()[0].endswith(": twins.")
    assert main(["list"]) == 0
    assert "twins; 2 of its 2 skills" in capsys.readouterr().out


@pytest.mark.parametrize("value", [ODD, [ODD], {ODD: ODD}, None, True, 10**400, "\ud800"], ids=range(7))
def test_metadata_of_any_type_stays_text(value, capsys):
    plain_markup = markup(pages.page(library_with(**JUDGED), "name/1"))
    entries = {*library_with().metadata["skills"][0], "forward", "turn", "gap"} - {"path"}
    card = dict.fromkeys(entries, value) | {"after": [ODD, None, 0.5]}
    named = dict.fromkeys(("parent", "method", "stopped", *JUDGED), value)
    model = library_with(card, env=ODD, axes=[ODD, ODD], scores={ODD: 1, "kind": 2, "dsr": value}, **named)
    page = pages.page(model, "name/1")
    report = render(model, ODD, [], "")
    for text in (printed(model, capsys), page, report, *pages.tags(model).values()):
        assert text.replace("\n", "").isprintable()
    assert markup(page) == plain_markup
    assert "www.example" not in page and "https://" not in page
    assert "<img src=x> [a](b) ![c](d) *e* `f` ``` | www.example.com" in unescape(MarkdownIt().render(page))
    assert "<img" not in report
    assert pages.tags(model)["kind"] == "library"


@pytest.mark.parametrize("path", [None, "text", [], [[1, 2], [3]]])
def test_a_path_that_cannot_be_drawn_is_one_line(path):
    with pytest.raises(wurl.WurlError, match="cannot draw name, as its metadata is damaged"):
        render(library_with({"path": path}), "name", [], "")


def test_a_name_stays_one_argument_in_the_pages_code():
    origin = "a\"); b('$(c)` \\/1"
    blocks = MarkdownIt().parse(pages.page(library_with(), origin))
    *python, shell = (block.content for block in blocks if block.type == "fence")
    constants = [node.value for node in ast.walk(ast.parse("".join(python))) if isinstance(node, ast.Constant)]
    assert {origin, f"models:/{origin}"} <= set(constants)
    assert shlex.split(shell)[:3] == ["wurl", "export", origin]


def test_a_comparison_has_a_row_for_each_distinct_control():
    def outcome(method, score, value, constant):
        results = {"model": {"constant_actions": {score: constant}}}
        return {"method": method, "scores": {score: value}, "results": results}

    outcomes = [outcome("apwd", "dsr", 0.9, 0.5), outcome("diayn", "dsr", 0.8, 0.5), outcome(ODD, "return", 7, 3)]
    rows = summaries.comparison_rows(table.rows(outcomes))
    assert rows[4:] == [["constant actions", "1", "0.500", ""], [f"constant actions, as for {ODD}", "1", "", "3.00"]]
    assert markup(table.markdown(table.rows(outcomes))) == markup(table.markdown(table.rows(outcomes[:1])))
