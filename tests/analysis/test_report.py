"""The report in headless Chromium."""

import base64
import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from analysis import sweeps
from analysis.report import page as report
from analysis.study import Study

MARKUP = "<img src=x onerror=alert(1)> é & {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def open_report(study, width=1280, height=800):
        path = tmp_path / "report.html"
        path.write_text(report.render(study), encoding="utf-8")
        assert path.stat().st_size < 15e6
        page, faults = browser.new_page(viewport={"width": width, "height": height}), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda r: r.url == path.as_uri() or faults.append(r.url))
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert faults == []
        page.close()

    return open_report


def shown(page, selector):
    data = base64.b64decode(page.get_attribute(selector, "src").split(",")[1])
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def test_sliders_heat_map_and_playback(toy, opened):
    study = toy()
    with opened(study) as page:
        assert page.locator("#sliders input").count() == 5
        code = study.codes[sweeps.typical_frame(study)]
        assert (shown(page, "#decoded") == toy.draw(*code)).all()
        before = page.locator("#decoded").screenshot()
        page.locator("#sliders input").first.fill("0")
        assert page.locator("#decoded").screenshot() != before
        assert (shown(page, "#decoded") == toy.draw(0, *code[1:])).all()

        page.select_option("#measure", "partial")
        page.locator("#heat tbody tr").nth(3).get_by_text("100").click()
        expect(page.locator("#scatter h3")).to_have_text("unit 3 (up) against lives (across)")

        page.locator("#time").fill("40")
        previous, current = study.episodes.frames(study.scored_pairs[40])[:, None]
        assert (shown(page, "#real") == current).all()
        gates = [f"unit {unit}" for unit in study.model.gates(previous, current)[0] if unit >= 0]
        expect(page.locator("#opened span")).to_have_text(gates)
        page.click("#play")
        expect(page.locator("#time")).not_to_have_value("40")
        assert page.locator("#traces svg").count() == 4


def test_names_stay_text_and_a_phone_shows_verdicts_and_figure_first(toy, opened):
    study = toy(names=(MARKUP, "ball_x", "ball_y", "lives"), frames=300)
    study.model.unit_names[0] = "</script><b>bold</b>"
    with opened(study, 390, 844) as page:
        expect(page.locator("#verdicts tbody th").first).to_have_text(MARKUP)
        expect(page.locator("#heat tbody th").first).to_have_text(MARKUP)
        expect(page.locator("#sliders")).to_contain_text("</script><b>bold</b>")
        expect(page.locator("#verdicts")).to_be_in_viewport(ratio=1)
        expect(page.locator("#figure")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("heads", [0, 3])
def test_without_labels_it_still_shows_sweeps_and_any_gates(toy, opened, heads):
    study = toy(names=(), frames=100)
    study.model.gated = heads > 0
    with opened(study) as page:
        assert page.locator("#figure img").count() >= 20
        assert page.locator("#heat").count() == 0
        assert (page.locator("#opened span").count() > 0) == (heads > 0)


def test_pictures_that_do_not_compress_still_fit_their_share():
    noise = np.random.default_rng(0).integers(256, size=(2, 256, 256, 3), dtype=np.uint8)
    assert max(map(len, report._uris(noise, 2000))) <= 2000


def test_a_real_run_with_its_ram(breakout_run, opened):
    with opened(Study.of(breakout_run, frames=150)) as page:
        expect(page.locator("#figure")).to_be_in_viewport(ratio=0.7)
        page.select_option("#kind", "RAM bytes")
        expect(page.locator("#heat tbody")).to_contain_text("byte 72")
