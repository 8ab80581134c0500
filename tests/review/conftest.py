import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from shunter.catalog.model import Row
from shunter.catalog.samples import sample_folder
from shunter.review.app import review_page
from tests.deploy.programs import program

# The timeout only keeps a failure from hanging.
expect.set_options(timeout=60_000)
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Open an address in a fresh browser tab. A script error or an outside request fails the test."""
    problems = []
    with ExitStack() as stack:

        def go(url, tab="", **device):
            page = stack.enter_context(browser.new_context(**device)).new_page()
            page.set_default_timeout(120_000)
            page.on("pageerror", problems.append)
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.goto(url + tab)
            return page

        yield go
    assert problems == []


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(sample_folder("logistics"), tmp_path / "desk")


@pytest.fixture
def open_page(folder, settings, visit):
    """Serve texts or rows, or else the live traffic, and open the page."""
    with ExitStack() as stack:

        def start(requests=None, token=None, **device):
            rows = requests and [Row(text=one, scene=None) if isinstance(one, str) else one for one in requests]
            url = stack.enter_context(review_page(folder, settings.model_copy(update={"review_token": token}), rows))
            return visit(url, **device)

        yield start
