"""The report in a real browser, videos, and the examples."""

import ctypes.util
import io
import re
from itertools import combinations

import numpy as np
import pytest
from conftest import TESTS, execute
from PIL import Image, ImageSequence

import wurl
from wurl.registry.bundles import annotated
from wurl.registry.pages import page as markdown
from wurl.registry.store import Store
from wurl.skills.config.options import Pretraining

EXAMPLES = TESTS.parent / "examples"


@pytest.fixture(scope="module")
def browse(browser):
    def open_page(result):
        page, faults = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request))
        page.goto(f"file://{result['output']}")
        assert not faults
        return page

    return open_page


@pytest.mark.slow
def test_a_librarys_page(demo, browse, tmp_path):
    page = browse(wurl.report("freerun", output=tmp_path / "page.html"))
    counts = [page.locator(part).count() for part in ("#map g", "#matrix rect", "article", "#growth tr")]
    assert counts == [10, 100, 10, 2]
    assert page.eval_on_selector_all("article img", "all => all.map(one => one.naturalWidth)") == [192] * 10
    assert page.locator(".note").first.inner_text().startswith("Verdict: good")
    page.locator("article").nth(3).hover()
    assert page.locator("#map g:not(.dim)").get_attribute("data-skill") == "3"
    page.locator("#time").fill("0")
    assert len(set(page.eval_on_selector_all(".dot", "all => all.map(one => one.getAttribute('cx'))"))) == 1
    assert "report.html" in [file.path for file in Store().client.list_artifacts(demo["library"]["run_id"])]


@pytest.mark.parametrize("size", [(1280, 800), (375, 667)], ids=["desktop", "phone"])
def test_a_picked_skill_stays_in_view_and_everything_can_be_read(demo, browse, tmp_path, size):
    page = browse(wurl.report("freerun", output=tmp_path / "page.html", clips=False))
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    labels = [label.bounding_box() for label in page.locator(".plot span").all()]
    assert min(max(box["width"], box["height"]) for box in labels) >= 12
    assert not any(overlap(one, other) for one, other in combinations(labels, 2))
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]
    assert page.locator(".matrix .beside").all_inner_texts() == list("0123456789")

    page.locator(".label[data-skill='3']").click()
    page.locator(".label[data-skill='5']").dispatch_event("mouseenter")
    assert page.locator("#map g:not(.dim)").get_attribute("data-skill") == "3"
    assert page.locator("#held h3").inner_text() == "Skill 3"
    assert re.fullmatch(r"Goes towards .* at [\d.]+ units/s\.|Stays near its start\.", page.inner_text("#held p"))
    assert 0 < page.locator("#held h3").bounding_box()["y"] < size[1]
    page.locator("#held button").click()
    assert page.locator("#held").is_hidden()

    page.locator("#matrix rect").nth(21).click()
    assert page.locator("#held h3").inner_text() == "Skill 2"
    page.add_style_tag(content="#held { display: none }")
    pixels = np.array(Image.open(io.BytesIO(page.locator("#matrix").screenshot())).convert("RGB"))
    assert pixels.max(2).min() > 100


def overlap(one, other):
    return all(
        one[start] < other[start] + other[extent] and other[start] < one[start] + one[extent]
        for start, extent in (("x", "width"), ("y", "height"))
    )


def test_a_controllers_page_shows_its_route(demo, browse, tmp_path):
    page = browse(wurl.report("freerun-controller", output=tmp_path / "page.html", clips=False))
    first, second, _ = page.eval_on_selector_all(
        ".goal circle", "all => all.map(one => one.getBoundingClientRect().toJSON())"
    )
    assert first["height"] / abs(first["y"] - second["y"]) == pytest.approx(2 / 10, rel=0.06)
    assert len(set(page.eval_on_selector_all("#map polyline", "all => all.map(one => one.dataset.skill)"))) >= 3


def test_text_stays_text_and_a_maze_has_walls(library, browse, tmp_path):
    text = "<img src=x onerror=alert(1)> [a](b) *c*"
    odd = annotated(library, env="wurl/TreeMaze-v0", parent=text, stopped=text, axes=[text, "</svg>"])
    (tmp_path / "<b>.onnx").write_bytes(odd.content)
    page = browse(wurl.report(tmp_path / "<b>.onnx", output=tmp_path / "page.html", clips=False))
    assert (page.locator("h1").inner_text(), page.locator(".note", has_text="No more").inner_text()) == (
        "<b>",
        f"No more skills were added: {text}.",
    )
    assert (page.locator("img").count(), page.locator(".wall").count()) == (0, 8)
    assert r"\<img src=x onerror=alert(1)\> \[a\](b) \*c\*" in markdown(annotated(library, env=text), "name/1")


@pytest.fixture(scope="module")
def hoppers():
    return execute(Pretraining(env="Hopper-v5", skills=2, steps=500, simulations=4, episodes=3))["reference"]


@pytest.mark.slow
def test_without_gl_only_the_clips_are_missing(hoppers, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    capsys.readouterr()
    assert wurl.report(hoppers, output=tmp_path / "page.html")["clips"] == 0
    hint = capsys.readouterr().err
    assert (hint.startswith("No clips"), hint.count("\n")) == (True, 1)
    assert (tmp_path / "page.html").read_text().count("<article") == 2


@pytest.mark.slow
def test_a_body_is_filmed(hoppers, tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    if not ctypes.util.find_library("OSMesa"):
        pytest.skip("no OSMesa")
    wurl.play(hoppers, skill=1, steps=40, output=tmp_path / "hop.gif")
    first, *_, last = (
        np.array(frame.convert("L"), float) for frame in ImageSequence.Iterator(Image.open(tmp_path / "hop.gif"))
    )
    assert first.std() > 10
    assert np.abs(last - first).max() > 30


@pytest.mark.slow
def test_the_examples(library, command, tmp_path):
    (tmp_path / "skills.onnx").write_bytes(library.content)
    for name, expected in {
        "onnx_controller.py": "Reached (0, -4)",
        "sb3_on_skills.py": "Return 100 of 100",
        "own_environment.py": "Reached 3 of 3",
    }.items():
        done = command("python", EXAMPLES / name, "skills.onnx", cwd=tmp_path)
        assert expected in done.stdout, done.stdout + done.stderr
    assert len(list(EXAMPLES.glob("*.py"))) == 3
