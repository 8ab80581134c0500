"""Every public name of the latest release is still there, and so is every field of its schemas."""

import json
import subprocess
import sys

from tests.release.released import LATEST, ROOT, STORED
from tests.release.surface import surface
from tests.release.workshop import read_json


def test_no_name_parameter_flag_setting_or_metric_has_gone():
    released = (STORED / LATEST / "surface.txt").read_text().splitlines()
    assert "Client.submit(conversation)" in released
    assert set(released) - surface(ROOT / "docs") == set()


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
        released = read_json(STORED / LATEST / f"schemas/{message}.schema.json")
        written = json.loads((tmp_path / f"{message}.schema.json").read_text())
        then, now = describe(released, released), describe(written, written)
        # A field that no longer lists its values allows them all.
        listed = {path for path, kind, _ in now if kind == "value"}
        lost = {(path, kind, what) for path, kind, what in then - now if kind != "value" or path in listed}
        assert lost == set()
        if message != "decision":
            known = {path for path, _, _ in then}
            assert {(path, name) for path, kind, name in now - then if kind == "required" and path in known} == set()
