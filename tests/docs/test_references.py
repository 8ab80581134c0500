"""What the pages name exists."""

import re
from typing import get_args

import pytest
from typer.main import get_command

from shunter.cli.app import app
from shunter.messages import Reason
from shunter.settings import Settings
from tests.docs.pages import PAGES, ROOT, blocks


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_command_and_flag_exists_even_where_it_is_not_run():
    shell = [block for page in PAGES for block in blocks(page) if block.language == "sh"]
    calls = [words[1:] for block in shell for _, words in block.commands if words[0] == "shunter"]
    assert calls
    for words in calls:
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known


def test_the_pages_name_every_setting_and_no_other():
    named = {name for page in PAGES for name in re.findall(r"SHUNTER_(\w*[A-Z])\b", page.read_text(encoding="utf-8"))}
    # Secrets of deliveries are read under names that the catalogue chooses.
    named = {name for name in named if not name.startswith(("BROKER_", "WEBHOOK_SECRET"))}
    assert named == {name.upper() for name in Settings.model_fields}


def test_every_reason_for_a_fallback_is_explained():
    page = (ROOT / "docs/reference/messages.md").read_text(encoding="utf-8")
    assert set(get_args(Reason)) <= set(re.findall(r"`(\w+)`", page))


def test_the_architecture_names_every_package_and_only_files_that_exist():
    source = ROOT / "worker" / "shunter"
    names = re.findall(r"`([\w/.]+)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert [name for name in names if "/" in name and not ((source / name).exists() or (ROOT / name).exists())] == []
    assert {path.parent.name for path in source.glob("*/__init__.py")} <= {name.rstrip("/") for name in names}
