"""Adds the `shunter` package to a build. It lies outside this folder in the repository, and inside it in an sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludePackage(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        package = Path(self.root, "shunter")
        if not package.is_dir():
            package = Path(self.root).parent / "worker" / "shunter"
        build_data["force_include"][str(package)] = "shunter"
