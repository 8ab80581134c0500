"""calibration.json."""

from typing import Any


def upgrade_calibration(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of a calibration in format 2.

    Format 1 had `early_exits` from release 0.2 on. Release 0.1 scored requests differently under the same scoring
    version, so its file gets the version 0, and no longer certifies.
    """
    if stored.get("format") != 1:
        return stored
    upgraded = {**stored, "format": 2}
    if "early_exits" not in stored and isinstance(stored.get("basis"), dict):
        upgraded["basis"] = {**stored["basis"], "scoring_version": 0}
    upgraded.pop("early_exits", None)
    return upgraded
