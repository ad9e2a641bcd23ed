"""A headless browser that fails its test if a page asks for anything beyond this computer, or throws."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def browser_page(address):
    playwright = pytest.importorskip("playwright.sync_api", reason="browser tests need playwright")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("browser tests need `chromium` on PATH")
    outside, errors = [], []

    def is_outside(url):
        return urlsplit(url).scheme not in ("file", "data", "blob") and urlsplit(url).hostname != "127.0.0.1"

    def block(route):
        outside.append(route.request.url)
        route.abort()

    playwright.expect.set_options(timeout=120_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=_FLAGS)
        context = browser.new_context(viewport={"width": 1200, "height": 800}, locale="en-GB")
        context.set_default_timeout(120_000)
        context.route(is_outside, block)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(address)
        yield page
        browser.close()
    assert outside == []
    assert errors == []
