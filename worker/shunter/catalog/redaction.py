"""The `redact` list of catalog.yaml, and masking what it names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from pydantic import Field, model_validator

from shunter.catalog.section import Section
from shunter.personal_data import FINDERS, SIGN_OF_DATA, Span, find_at_ends

# Where a long text is cut, to be routed or stored.
_CUT = re.compile(r"(\n|…)")
# Of something that a cut went through, a piece of this length is masked too.
_SHORTEST_PIECE = 4
_LONGEST_PIECE = 80
# How many characters beside a match are searched for the letters next to it.
_NEAR = 20
# For the start of each match, the mask by the letters that come before it.
_Pieces = dict[str, dict[str, str]]
# Between the words of a key, as in phone_number and homePhone.
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
# Only the end of a key says what its value is.
_KEY_END = 40


class Redaction(Section):
    """An entry of `redact`: a built-in kind of data by its `name`, or a `pattern` whose matches become `[name]`."""

    name: str = Field("redacted", pattern=r"^[\w -]{1,40}$")
    pattern: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        """Read plain words as a built-in kind, so that a misspelt one is refused, and any other text as a pattern."""
        if not isinstance(data, str):
            return data
        if re.fullmatch(r"[\w -]+(?:,[\w -]+)+", data):
            raise ValueError("give each kind its own entry, as in [card, email]")
        return {"name": data.lower()} if re.fullmatch(r"\w[\w -]{0,39}", data) else {"pattern": data}


DEFAULT_REDACTIONS = tuple(Redaction(name=name) for name in FINDERS)


class Redactor:
    """Masks personal data. It is false if it has nothing to look for.

    Patterns alone add to the built-in kinds, so that a catalogue's first pattern does not switch those off.
    """

    def __init__(self, redactions: Sequence[Redaction] = ()) -> None:
        if redactions and all(one.pattern is not None for one in redactions):
            redactions = [*DEFAULT_REDACTIONS, *redactions]
        self._finders = [(f"[{one.name}]", _finder(one)) for one in redactions]
        self._has_patterns = any(one.pattern is not None for one in redactions)
        self._masks = re.compile("|".join(re.escape(mask) for mask, _ in self._finders))

    def __bool__(self) -> bool:
        return bool(self._finders)

    def __call__(self, text: str) -> str:
        """Return the text with a mask such as `[card]` in place of each match. Matches that overlap share one."""
        if not (self._has_patterns or SIGN_OF_DATA.search(text)):
            return text
        pieces = []
        done = 0
        for start, end, mask in self._find(text):
            if start >= done:
                pieces += [text[done:start], mask]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def excerpt(self, part: str, whole: str) -> str:
        """Mask a `part` of the text `whole`, also where a cut has left too little of a match to recognise it."""
        if not self or whole in part:
            return self(part)
        starts: _Pieces = defaultdict(dict)
        ends: _Pieces = defaultdict(dict)
        for start, end, mask in self._find(whole):
            match = whole[start:end]
            _add_pieces(starts, match, whole[max(start - _NEAR, 0) : start], mask)
            # Ends are kept reversed, so that they are looked up as starts are.
            _add_pieces(ends, match[::-1], whole[end : end + _NEAR][::-1], mask[::-1])
        if not starts:
            return self(part)
        lines = (_mask_piece(_mask_piece(line, starts)[::-1], ends)[::-1] for line in _CUT.split(part))
        return self("".join(lines))

    def json(self, value: Any, key: str = "") -> Any:
        """Return a JSON value with every text and whole number in it masked. Keys stay as they are.

        A value is read after its `key`, since a key such as "phone" tells what a bare number is.
        """
        if isinstance(value, dict):
            return {name: self.json(inner, str(name)[-_KEY_END:]) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.json(item, key) for item in value]
        if not isinstance(value, str | int) or isinstance(value, bool):
            return value
        label = _WORD_BREAK.sub(" ", key) + ": "
        labelled = self(label + str(value))
        masked = labelled.removeprefix(label) if labelled.startswith(label) else self(str(value))
        return value if masked == str(value) else masked

    def _find(self, text: str) -> list[tuple[int, int, str]]:
        """Return the matches from left to right, the longest first, without those inside an earlier mask."""
        found = [(start, end, mask) for mask, find in self._finders for start, end in find(text) if start < end]
        if not found:
            return []
        masked = {at for mask in self._masks.finditer(text) for at in range(*mask.span())}
        new = [(start, end, mask) for start, end, mask in found if not masked.issuperset(range(start, end))]
        return sorted(new, key=lambda match: (match[0], -match[1]))


def _piece_lengths(text: str) -> range:
    return range(min(len(text), _LONGEST_PIECE), _SHORTEST_PIECE - 1, -1)


def _add_pieces(pieces: _Pieces, match: str, before: str, mask: str) -> None:
    neighbour = _neighbour(before)
    for size in _piece_lengths(match):
        pieces[match[:size]][neighbour if size < len(match) else ""] = mask


def _mask_piece(line: str, pieces: _Pieces) -> str:
    """Mask the start of a match at the end of a line, if the same text leads up to it as in the whole text.

    That spares a word which only happens to start a match, as "support" does in a mail to support@example.com.
    """
    for size in _piece_lengths(line):
        if line[-size:] not in pieces:
            continue
        rest = line[:-size]
        own = _neighbour(rest[-_NEAR:])
        for neighbour, mask in pieces[line[-size:]].items():
            if own.endswith(neighbour) or neighbour.endswith(own):
                return rest + mask
    return line


def _neighbour(text: str) -> str:
    """Return the last three letters or digits of a text. Spaces and signs may change as a mail is read."""
    return "".join(filter(str.isalnum, text))[-3:]


def _finder(redaction: Redaction) -> Callable[[str], Iterator[Span]]:
    if redaction.pattern is None:
        return partial(find_at_ends, FINDERS[redaction.name])
    import re2

    options = re2.Options()
    options.case_sensitive = False
    return partial(_find_pattern, re2.compile(redaction.pattern, options))


def _find_pattern(pattern: Any, text: str) -> Iterator[Span]:
    # RE2 reads UTF-8, which has no lone surrogates. Each becomes one "?", so positions stay the same.
    return (match.span() for match in pattern.finditer(text.encode(errors="replace").decode()))
