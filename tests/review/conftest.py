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


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(sample_folder("logistics"), tmp_path / "desk")


@pytest.fixture
def open_page(browser, folder, settings):
    """Serve texts, or the live traffic, and open the page. A script error or an outside request fails the test."""
    problems = []
    with ExitStack() as stack:

        def start(texts=None, token=None, **device):
            rows = texts and [Row(text=text, scene=None) for text in texts]
            url = stack.enter_context(review_page(folder, settings.model_copy(update={"review_token": token}), rows))
            page = stack.enter_context(browser.new_context(**device)).new_page()
            page.on("pageerror", problems.append)
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.goto(url)
            return page

        yield start
    assert problems == []
