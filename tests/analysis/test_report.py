"""The report in a headless browser: Chromium, or with REPORT_BROWSER=firefox, Firefox."""

import base64
import io
import os
import shutil
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from analysis import sweeps
from analysis.report import encoding
from analysis.report.page import render
from analysis.study import Study
from collect.errors import UserError

FIREFOX = os.environ.get("REPORT_BROWSER") == "firefox"
MARKUP = "<img src=x onerror=alert(1)> é & {{ 7 * 7 }}"
LONG = "distance_" * 10 + "in_all"
PHONES = [(390, 844), (844, 390)]
CURVES = {"loss": ([0, 200_000], [-215.9, -215.1]), "count": ([0, 9], [100_000, 900_000])}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if FIREFOX:
            path = shutil.which("firefox-esr") or shutil.which("firefox")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def open_report(text, width=1280, height=800):
        (path := tmp_path / "report.html").write_text(text, encoding="utf-8")
        assert path.stat().st_size < 15e6
        page, faults = browser.new_page(viewport={"width": width, "height": height}), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert faults == []
        page.close()

    return open_report


@pytest.fixture(scope="module")
def perfect(toy):
    """A study and its report, beside a control that has lost the lives."""
    study = toy(frames=400)
    return study, render(study, toy(lambda states: states * [1, 1, 1, 0, 1], frames=200))


@pytest.fixture(scope="module")
def awkward(toy):
    """A report with the names and numbers that users' files have."""
    study = toy(names=(MARKUP, "ball_x", "ball_y", LONG), frames=200)
    study.model.unit_names[0] = "</script><b>bold</b>"
    study.model.run = SimpleNamespace(settings={"a": MARKUP}, seconds=1, curves=lambda: CURVES)
    study.factors[:, 0] += 1.7e9
    return render(study)


def shown(page, selector):
    data = base64.b64decode(page.get_attribute(selector, "src").split(",")[1])
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def boxes(locator):
    return locator.evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())")


def test_sliders_show_what_the_decoder_drew(toy, perfect, opened):
    study, text = perfect
    with opened(text) as page:
        assert page.locator("#sliders input").count() == 5
        code = study.codes[sweeps.typical_frame(study)]
        assert (shown(page, "#decoded") == toy.draw(*code)).all()
        page.locator("#sliders input").first.fill("0")
        assert (shown(page, "#decoded") == toy.draw(0, *code[1:])).all()


def test_playback_steps_through_numbered_frames_and_breaks_between_episodes(perfect, opened):
    study, text = perfect
    with opened(text) as page:
        page.locator("#time").fill("39")
        page.click("#forward")
        expect(page.locator("#clock")).to_have_text("Episode 1, frame 41")
        previous, current = study.episodes.frames(study.scored_pairs[40])[:, None]
        assert (shown(page, "#real") == current).all()
        gates = [f"unit {unit}" for unit in study.model.gates(previous, current)[0] if unit >= 0]
        expect(page.locator("#opened span")).to_have_text(gates)
        page.locator("#time").fill("149")
        expect(page.locator("#clock")).to_have_text("Episode 3, frame 1")
        page.click("#back")
        expect(page.locator("#clock")).to_have_text("Episode 1, frame 149")
        paddle = page.locator("#traces svg").first
        assert paddle.locator(".line").get_attribute("d").count("M") == 2
        assert paddle.locator(".break").get_attribute("d").count("M") == 1
        page.click("#play")
        expect(page.locator("#clock")).to_contain_text("Episode 3")


def test_the_gates_story_and_the_control(perfect, opened):
    study, text = perfect
    lost = study.episodes.changes(study.scored_pairs[:200])[:, 3].sum()
    with opened(text) as page:
        expect(page.locator("#strips span").nth(3)).to_have_text("unit 3 lives")
        strip = page.locator("#strips svg").nth(3)
        assert strip.locator(".changes").get_attribute("d").count("M") == lost > 0
        strip.click()
        assert abs(int(page.input_value("#time")) - 100) <= 1
        own, control = page.locator("#control .verdicts tbody tr").all_inner_texts()[-2:]
        assert "lives" in own and "controls it" in own and "not found" in control
        assert "lives" not in page.inner_text("#control .figure")


def test_a_control_of_another_source_is_refused(toy):
    with pytest.raises(UserError, match="different factors"):
        render(toy(frames=20), toy(frames=20, names=()))


def test_the_heat_map_is_searched_and_walked_by_keyboard(perfect, opened):
    with opened(perfect[1]) as page:
        page.select_option("#measure", "partial")
        page.focus("#search")
        for key in "Tab", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowDown", "ArrowLeft":
            page.keyboard.press(key)
            if key == "Tab" and page.evaluate("document.activeElement.tagName") != "TD":
                page.keyboard.press(key)  # Firefox first stops at the box that scrolls.
        expect(page.locator("#scatter h3")).to_have_text("unit 1 (up) against ball_y (across)")
        page.fill("#search", "LIV")
        expect(page.locator("#heat tbody th small")).to_have_text(["unit 3: 100"])
        expect(page.locator("#scatter h3")).to_have_text("unit 3 (up) against lives (across)")
        page.fill("#search", "unit 2")
        expect(page.locator("#scatter h3")).to_have_text("unit 2 (up) against ball_y (across)")
        page.fill("#search", "nothing")
        expect(page.locator("#nothing")).to_be_visible()


CONTRASTS = """scheme => {
  document.documentElement.style.colorScheme = scheme;
  const cell = document.querySelector("#heat td");
  const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const light = (colour) => {
    pen.fillStyle = colour, pen.fillRect(0, 0, 1, 1);
    const linear = (v) => (v > 10 ? ((v / 255 + 0.055) / 1.055) ** 2.4 : v / 3294);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return Array.from({length: 201}, (_, n) => {
    cell.style.cssText = shade(n - 100);
    return [getComputedStyle(cell).backgroundColor, getComputedStyle(cell).color].map(light);
  });
}"""


def test_every_score_is_legible_and_high_ones_stand_out(perfect, opened):
    with opened(perfect[1]) as page:
        for scheme in "light", "dark":
            paper, ink = np.log(page.evaluate(CONTRASTS, scheme)).T
            assert abs(paper - ink).min() > np.log(4.3)
            assert abs(paper[100] - paper[200]) > np.log(10)


def test_after_back_the_controls_agree_with_what_is_shown(perfect, opened, tmp_path):
    def state(page):
        picture = page.get_attribute("#real", "src") + page.get_attribute("#decoded", "src")
        values = page.locator("select, input").evaluate_all("all => all.map(e => e.value)")
        return values, page.inner_text("#heat"), picture

    (tmp_path / "other.html").write_text("<!doctype html>")
    with opened(perfect[1]) as page:
        fresh = state(page)
        page.select_option("#measure", "spearman")
        page.locator("#time").fill("40")
        page.locator("#sliders input").first.fill("0")
        changed = state(page)
        if FIREFOX:  # Playwright cannot follow it back, but it restores controls on a reload too.
            page.reload()
        else:
            page.goto((tmp_path / "other.html").as_uri())
            page.go_back()
        assert state(page) in (fresh, changed)


@pytest.mark.parametrize(("width", "height"), PHONES)
def test_a_phone_shows_each_control_with_its_picture(awkward, opened, width, height):
    with opened(awkward, width, height) as page:
        expect(page.locator("#legend")).to_be_visible()
        if width < height:
            expect(page.locator("#verdicts")).to_be_in_viewport(ratio=1)
        page.evaluate("document.documentElement.style.setProperty('--shape', '9 / 16')")  # upright
        for selector in "#decoded, #sliders", "#real, #time":
            both = boxes(page.locator(selector))
            assert max(b["bottom"] for b in both) - min(b["top"] for b in both) <= height


@pytest.mark.parametrize("width", [390, 1280])
def test_awkward_names_and_numbers_stay_whole_and_readable(awkward, opened, width):
    with opened(awkward, width, 844) as page:
        expect(page.locator("#verdicts tbody th").first).to_have_text(MARKUP)
        expect(page.locator("#heat tbody th span")).to_have_text([MARKUP, "ball_x", "ball_y", LONG])
        expect(page.locator("#sliders")).to_contain_text("</script><b>bold</b>")
        (label,), (room,) = (boxes(page.locator(s).last) for s in ("#heat th", "#matches .scroll"))
        assert label["width"] < 0.4 * room["width"]

        dots = page.get_attribute("#scatter .dots", "d").split("M")[1:]
        assert len({dot.split()[0] for dot in dots}) > 30  # of 1,700,000,000 and a little
        numbers = page.locator("#curves text, #scatter text").all_text_contents()
        assert {"-215.4", "200000", "800000", "1700000020"} <= set(numbers)
        for chart in page.locator("#curves svg, #scatter svg").all():
            (frame,), texts = boxes(chart), boxes(chart.locator("text"))
            assert all(frame["left"] <= t["left"] and t["right"] <= frame["right"] for t in texts)
            for a, b in combinations(texts, 2):
                assert a["top"] != b["top"] or a["right"] <= b["left"]


@pytest.mark.parametrize("methods", [None, [], ["gates"], ["decode"]], ids=str)
def test_it_leaves_out_what_a_model_lacks(toy, opened, methods):
    folder, oracle = toy.games(names=() if methods == ["decode"] else ("paddle_x",))
    model = np.random.default_rng(0).random((1200, 300))
    if methods is not None:
        model = SimpleNamespace(**{name: getattr(oracle, name) for name in ["encode", *methods]})
    with opened(render(Study.of(model, folder, 60))) as page:
        parts = {
            "#figure img, #sliders input, #predicted": methods == ["decode"],
            "#strips svg, #opened span": methods == ["gates"],
            "#traces svg": methods is not None,
            "#heat td": methods != ["decode"],
            ".left-out": True,
        }
        assert {selector: page.locator(selector).count() > 0 for selector in parts} == parts


def test_pictures_that_do_not_compress_still_fit_their_share():
    noise = np.random.default_rng(0).integers(256, size=(2, 256, 256, 3), dtype=np.uint8)
    assert max(map(len, encoding.uris(noise, 2000))) <= 2000


def test_the_command_on_a_real_run_with_its_ram(command, breakout_run, opened, tmp_path):
    options = "--frames", 150, "--out", tmp_path / "real.html"
    path = Path(command("analysis.report", breakout_run, *options).out.strip())
    assert [path] == list(tmp_path.iterdir())
    with opened(path.read_text("utf-8")) as page:
        expect(page.locator("#figure")).to_be_in_viewport(ratio=0.7)
        page.select_option("#kind", "RAM bytes")
        page.fill("#search", "byte 72")
        paddle = page.locator("#verdicts tr", has_text="paddle_x").locator("small").inner_text()
        expect(page.locator("#heat tbody small")).to_contain_text(paddle.split(";")[0])
