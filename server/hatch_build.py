"""Takes the version, the dependencies and the packages from the full install. An sdist holds them all itself."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class LeaveOutCompiling(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        full = tomllib.loads(Path(self.root).with_name("pyproject.toml").read_text())["project"]
        left_out = tuple(self.config["left-out"])
        metadata["version"] = full["version"]
        metadata["dependencies"] = [line for line in full["dependencies"] if not line.startswith(left_out)]


class IncludePackages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for source_root, name in (("worker", "shunter"), ("tasks", "shunter_tasks")):
            package = Path(self.root, name)
            if not package.is_dir():
                package = Path(self.root).parent / source_root / name
            build_data["force_include"][str(package)] = name
