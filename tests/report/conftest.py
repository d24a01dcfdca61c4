import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import unavailable

OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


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
