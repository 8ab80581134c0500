"""Reads HTTP's Retry-After header."""

import time
from email.utils import mktime_tz, parsedate_tz


def retry_after_seconds(header: str) -> float:
    """Return the seconds to wait. The header gives either seconds or a date; anything else counts as 0."""
    try:
        date = parsedate_tz(header)
        return max(0.0, mktime_tz(date) - time.time() if date else float(header))
    except (ValueError, OverflowError):
        return 0.0
