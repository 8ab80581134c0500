"""Installing a test's own layer or delivery, as another package would."""

import os
from pathlib import Path


def install_plugin(folder, monkeypatch, group, name, target):
    """Register `target`, a "module:object", as an entry point for this process and the workers that it starts."""
    metadata = folder / "acme_plugin-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-plugin\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{Path(__file__).parents[1]}", prepend=os.pathsep)
