"""Read a request as a search query: its words, the code that it names, and the kind of search that suits it."""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import unquote

from shunter.topology import wording
from shunter.topology.mentions import Mention, Resolver, is_code_shaped
from shunter.topology.search_keys import WORD, pair_keys, word_keys

Kind = Literal["identifier", "exact", "conceptual", "dependency", "structural"]

# These bound the time of a decision. A longer text is read from both ends, where people put the request.
MAX_CHARACTERS = 4000
MAX_WORDS = 64

_GREETING = re.compile(r"^(?:hi|hello|hey|dear)\b[\w ]{0,20}[,.!:\n]\s*", re.IGNORECASE)
_PASTED = re.compile(r"\[?(?:\d\d[\d/:-]{6}|(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL)\b)|Traceback \(|```|\$ ")
_URL = re.compile(r"https?://\S+")
_SCOPE = re.compile(r"^\S+: ")


@dataclass(frozen=True, slots=True)
class Query:
    """A parsed request. `headline` is its first line in lower case, and `words` are its words less stop words."""

    text: str
    headline: str
    kind: Kind
    words: tuple[str, ...]
    mentions: tuple[Mention, ...]

    @property
    def subjects(self) -> tuple[Mention, ...]:
        """The files and names that the headline mentions, in order, without the scope in "fix(scope): ..."."""
        sentence = _SCOPE.sub("", self.headline)
        return tuple(m for m in self.mentions if m.kind not in ("quote", "folder") and m.text.lower() in sentence)

    @property
    def target(self) -> Mention:
        """The mention whose users or dependencies a dependency query asks about."""
        return self.acts_on(wording.RENAMED) or self.acts_on(wording.MOVED_OR_REMOVED) or self.subjects[0]

    @property
    def definitions(self) -> list[int]:
        """The files that define the headline's subjects, for subjects that resolve to exactly one file."""
        return sorted({m.files[0] for m in self.subjects if m.kind in ("file", "symbol") and len(m.files) == 1})

    @property
    def is_trivial(self) -> bool:
        """Whether the headline asks for one trivial edit, such as a typo, and nothing else."""
        if not wording.TRIVIAL.search(self.headline):
            return False
        wide = wording.EVERYWHERE.search(self.headline) or wording.ALL.search(self.headline)
        return not (
            wide or wording.LIST.search(self.headline) or len(self.definitions) > 1 or self.kind == "structural"
        )

    @property
    def missing(self) -> str | None:
        """The name that the request asks to rename, if the repository does not have it."""
        renamed = wording.RENAMED.search(first_line(self.text))
        lost = renamed and is_code_shaped(renamed[1]) and not self.acts_on(wording.RENAMED)
        return renamed[1] if renamed and lost else None

    def acts_on(self, edit: re.Pattern[str]) -> Mention | None:
        """Return the subject that is the object of the verb which `edit` matches."""
        for mention in self.subjects:
            name, headline = mention.text.lower(), self.headline
            if mention.kind == "file" and is_code_shaped(name):
                # A path may hold any character, so the pattern is given a plain word in its place.
                name, headline = "_path_", headline.replace(name, "_path_")
            if name in edit.findall(headline):
                return mention
        return None

    def in_headline(self, mention: Mention) -> bool:
        return mention.text.lower() in self.headline


def read_query(text: str, resolver: Resolver | None) -> Query:
    text = unicodedata.normalize("NFC", _URL.sub(lambda url: unquote(url[0]), _shorten(text.strip())))
    headline = " ".join(first_line(text).lower().split())
    query = Query(text, headline, "conceptual", content_words(text), resolver.resolve(text) if resolver else ())
    return replace(query, kind=_classify(query))


def first_line(text: str) -> str:
    """Return the line that says what to do: the first after any greeting, or the last after pasted output."""
    lines = _GREETING.sub("", text).split("\n")
    return lines[-1] if _PASTED.match(lines[0]) and not _PASTED.match(lines[-1]) else lines[0]


def content_words(text: str) -> tuple[str, ...]:
    words = dict.fromkeys(WORD.findall(text))
    return tuple(word for word in words if word.lower() not in wording.STOP_WORDS and word_keys(word))[:MAX_WORDS]


def search_keys(text: str) -> list[int]:
    keys = [key for word in content_words(text) for key in word_keys(word)]
    return list(dict.fromkeys([*keys, *pair_keys(text)[:MAX_WORDS]]))


def sentences(text: str) -> list[str]:
    return re.split(r"[.?!;]\s+|\n+", text)


def _shorten(text: str) -> str:
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def _moves_or_removes(query: Query) -> bool:
    """Return whether the request moves or removes a definition. "Remove old signals" does not remove signals.py."""
    gone = query.acts_on(wording.MOVED_OR_REMOVED)
    if not gone or gone.kind == "use" or wording.UNUSED.search(query.headline):
        return False
    return gone.kind != "file" or bool(gone.symbols) or is_code_shaped(gone.text) or "module" in query.headline


def _classify(query: Query) -> Kind:
    headline, kinds = query.headline, {mention.kind for mention in query.mentions}
    if query.acts_on(wording.RENAMED) or _moves_or_removes(query):
        return "dependency"
    if query.subjects and (wording.AFFECTS_USERS.search(headline) or wording.USERS.search(headline)):
        return "dependency"
    if "quote" in kinds:
        return "exact"
    if kinds == {"folder"} or (not kinds and wording.STRUCTURE.search(headline)):
        return "structural"
    return "identifier" if kinds else "conceptual"
