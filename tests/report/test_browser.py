"""The HTML report in Chromium."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import bayeslin as bl
from tests.support import AWKWARD, ROOT, unavailable

OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def report(awkward, tmp_path_factory):
    return bl.report(awkward[0], tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture
def visit(browser):
    """Open a file, and afterwards require that it raised no error and fetched nothing."""
    trouble = []

    def open_page(path, width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda r: r.url == path.as_uri() or trouble.append(r.url[:80]))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert trouble == []


def assert_fits_a_phone_and_describes_its_figures(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    images = page.evaluate(
        "[...document.images].map(image => [image.alt.length, image.naturalWidth])"
    )
    assert np.min(images) > 20


def test_the_page_is_small_and_fits_a_phone(visit, report):
    assert report.stat().st_size < 2_000_000
    page = visit(report, 390)
    assert_fits_a_phone_and_describes_its_figures(page)
    assert page.locator(".verdict").bounding_box()["y"] < 200
    assert page.locator("math").count() == 3


@pytest.mark.parametrize("name", ["index", "diabetes", "breast-cancer", "iris", "wine"])
def test_the_demos_pages(visit, name):
    assert_fits_a_phone_and_describes_its_figures(visit(ROOT / "reports" / f"{name}.html", 390))


def test_names_are_literal_text(visit, report):
    page = visit(report)
    assert page.locator("tbody th").all_inner_texts() == ["Intercept", *AWKWARD]
    assert "</script><i>$y$</i>" in page.inner_text("h1")
    assert page.locator("b, i").count() == 0
    forest = page.evaluate(
        """() => {
            const raw = atob(document.images[0].src.split(",")[1]);
            const xml = new TextDecoder().decode(Uint8Array.from(raw, c => c.charCodeAt(0)));
            const svg = new DOMParser().parseFromString(xml, "image/svg+xml");
            return [...svg.querySelectorAll("text")].map(text => text.textContent);
        }"""
    )
    assert set(AWKWARD) <= set(forest)


def test_the_slider_moves_prior_posterior_and_estimate_by_keyboard(visit, report, awkward):
    page, (result, _) = visit(report), awkward

    def state():
        row = page.locator(".row.term").first
        texts = [row.locator(part).inner_text() for part in (".key-estimate", ".key-posterior")]
        return [
            *texts,
            page.inner_text(".prior-text"),
            row.locator("polygon").get_attribute("points"),
        ]

    before = state()
    assert before[0] == f"{result.table['estimate'].iloc[1]:.3g}"
    page.focus("input[type=range]")
    page.keyboard.press("End")
    assert all(old != new for old, new in zip(before, state(), strict=True))
    assert state()[0] == "0"


def test_a_figure_stands_in_for_the_slider_without_scripts_and_in_print(visit, report):
    printed = visit(report)
    printed.emulate_media(media="print")
    for page in (printed, visit(report, java_script_enabled=False)):
        assert not page.locator(".slider").is_visible()
        assert page.locator("img[alt*='Along the penalty']").is_visible()
