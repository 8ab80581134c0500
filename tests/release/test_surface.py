"""Every name in surface.yaml is still there, and so is every field of the released schemas."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
from pydantic import SecretStr

import shunter
from shunter.settings import Settings
from tests.release.workshop import SURFACE, read_json


def imported(path):
    """What `from MODULE import NAME` gives."""
    return resolve_name(":".join(path.rsplit(".", 1)))


def test_every_exported_name_is_still_exported():
    assert set(shunter.__all__) >= set(SURFACE["exports"])
    assert [getattr(shunter, name).__name__ for name in SURFACE["exports"]] == SURFACE["exports"]


@pytest.mark.parametrize(("path", "attributes"), SURFACE["types"].items(), ids=list(SURFACE["types"]))
def test_a_type_is_importable_from_its_released_path_with_its_attributes(path, attributes):
    kind = imported(path)
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    assert {*dir(kind), *fields, *getattr(kind, "model_fields", ())} >= set(attributes)


@pytest.mark.parametrize(("path", "bases"), SURFACE["errors"].items(), ids=list(SURFACE["errors"]))
def test_an_error_is_importable_from_its_released_path_and_caught_as_before(path, bases):
    assert all(issubclass(imported(path), imported(base)) for base in bases)


def test_a_released_path_and_the_export_of_that_name_are_one_type():
    for path in [*SURFACE["types"], *SURFACE["errors"]]:
        name = path.rpartition(".")[2]
        assert name not in shunter.__all__ or imported(path) is getattr(shunter, name)
    assert imported("shunter.router.Router") is imported("shunter.router.cascade.Router")


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_a_command_accepts_all_of_its_released_flags(cli, command):
    # Flags are parsed before --help acts, so an unknown one is an error.
    done = cli(*command.split(), *SURFACE["commands"][command].split(), "--help")
    assert done.code == 0, done.err
    assert f"shunter {command}" in done.out
    assert cli(*command.split(), "--no-such-flag", "--help").code == 2


@pytest.mark.parametrize("name", SURFACE["settings"])
def test_a_setting_keeps_its_variable_and_its_default(name, monkeypatch):
    def read():
        value = getattr(Settings(), name.lower())
        return value.get_secret_value() if isinstance(value, SecretStr) else value

    default, other = SURFACE["settings"][name]
    assert read() == default
    monkeypatch.setenv(f"SHUNTER_{name}", str(other))
    assert read() in (other, Path(str(other)))


def test_home_keeps_its_variable_and_its_default(home, monkeypatch):
    assert Settings().home == home
    monkeypatch.delenv("SHUNTER_HOME")
    assert Settings().home == Path.home() / ".cache/shunter"


def describe(node, root, path=""):
    """A JSON Schema as a set of facts: (path, "type" or "value", what it allows) and (path, "required", name)."""
    if "$ref" in node:
        return describe(root["$defs"][node["$ref"].rpartition("/")[2]], root, path)
    facts = {(path, "type", node["type"])} if "type" in node else set()
    facts |= {(path, "value", value) for value in node.get("enum", [])}
    facts |= {(path, "required", name) for name in node.get("required", [])}
    children = [(child, path) for child in node.get("anyOf", [])]
    children += [(child, f"{path}.{name}") for name, child in node.get("properties", {}).items()]
    children += [(node["items"], f"{path}[]")] if "items" in node else []
    return facts.union(*(describe(child, root, where) for child, where in children))


def test_the_schemas_keep_every_field_and_ask_no_more_of_a_sender(tmp_path):
    subprocess.run([sys.executable, "-m", "shunter.agents.schemas", tmp_path], check=True)
    for message in ("request", "decision", "result"):
        released = read_json(f"schemas/{message}.schema.json")
        written = json.loads((tmp_path / f"{message}.schema.json").read_text())
        then, now = describe(released, released), describe(written, written)
        # A field that no longer lists its values allows them all.
        listed = {path for path, kind, _ in now if kind == "value"}
        lost = {(path, kind, what) for path, kind, what in then - now if kind != "value" or path in listed}
        assert lost == set()
        if message != "decision":
            known = {path for path, _, _ in then}
            assert {(path, name) for path, kind, name in now - then if kind == "required" and path in known} == set()
