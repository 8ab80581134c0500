"""Tells the greetings that open a chat from its first request, and that from the follow-ups."""

import re
from collections.abc import Iterable

from shunter.layers.split.sentences import sentences

# No letter at all, as in an emoji, or the command that a messenger sends when a chat with a bot begins.
_WORDLESS = re.compile(r"[\W\d_]*|/\w+")
# No greeting is longer, and reading a whole mail would take time.
_LONGEST_GREETING = 80


def only_greets(text: str) -> bool:
    """Return whether a turn holds nothing but greetings and courtesies."""
    return len(text) <= _LONGEST_GREETING and bool(_WORDLESS.fullmatch(text.strip()) or not sentences(text))


def may_follow_up(earlier: Iterable[str]) -> bool:
    """Return whether a turn may depend on what the user said before it. After mere greetings it stands alone."""
    return not all(map(only_greets, earlier))
