"""Read a request as a search query: its words, the code that it names, and the kind of search that suits it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import unquote

from shunter.kinds.classifier import Classifier
from shunter.llm.chat import AskLlm
from shunter.topology.inverted_index import Terms
from shunter.topology.mentions import Mention, Resolver, is_code_shaped
from shunter.topology.purpose import INTERFACE, choose_purpose, weigh_purposes
from shunter.topology.search_keys import STOP_WORDS, WORD, pair_keys, word_keys
from shunter.topology.sections import Sections, split_sections
from shunter.topology.weights import Form

Kind = Literal["identifier", "exact", "conceptual", "dependency", "structural"]

# These bound the time of a decision. A longer text is read from both ends, where people put the request.
MAX_CHARACTERS = 12_000
MAX_WORDS = 200
# What a word counts for in the title, the prose and a code sample, and the count at which it has half of its full
# weight. They are round numbers, not tuned.
SECTION_WEIGHTS, HALF_WEIGHT_COUNT = (3, 1, 0.5), 4
# Of the benchmark's rows, most issues have this many words under the title, and few commit messages do.
REPORT_WORDS = 15
# The purpose of a request is read from this much of its start.
ORDER_CHARACTERS = 400
# The purposes for which a search follows the edges of one name or file.
FOLLOWS_EDGES = (*INTERFACE, "users", "dependencies")

_URL = re.compile(r"https?://\S+")
# The backslashes that Markdown and shells put in `app/\[id\]/my\ page.tsx`. In `app\[id]`, one separates folders.
_ESCAPE = re.compile(r"(?<=/)\\(?=[\[(_$])|\\(?=[\])])|(?<=\w)\\(?= \w)")
_SCOPE = re.compile(r"^\S+: ")


@dataclass(frozen=True, slots=True)
class Query:
    """A parsed request. `words` are its words less stop words, and `target` is what a dependency query is about."""

    sections: Sections
    words: tuple[str, ...]
    mentions: tuple[Mention, ...]
    purpose: str = "inside"
    target: Mention | None = None

    @property
    def text(self) -> str:
        """The title and the prose."""
        return f"{self.sections.title}\n{self.sections.prose}".strip()

    @property
    def has_evidence(self) -> bool:
        """Whether it quotes a code sample or a traceback, as a report of a fault does."""
        return bool(self.sections.code or self.sections.frames)

    @property
    def is_report(self) -> bool:
        """Whether it is written like an issue: with evidence, or with a paragraph or more under its title."""
        return self.has_evidence or len(content_words(self.sections.prose)) >= REPORT_WORDS

    @property
    def order(self) -> str:
        """The part that says what to do: the title and, unless it is a report, the few words under it."""
        return (self.sections.title if self.is_report else self.text)[:ORDER_CHARACTERS]

    @property
    def form(self) -> Form:
        """Which of a repository's usual sizes apply to it."""
        if self.is_report:
            return "report"
        return "fix" if self.purpose == "bug" else "other"

    @property
    def subjects(self) -> list[Mention]:
        """The files and names that the order mentions, without the scope in "fix(scope): ..."."""
        # In "total: return a list", the scope is all that is named.
        for sentence in (_SCOPE.sub("", self.order), self.order):
            if found := [m for m in self.mentions if m.kind not in ("quote", "folder", "frame") and m.text in sentence]:
                return found
        return []

    @property
    def definitions(self) -> list[int]:
        """The files that define the title's subjects, for subjects that resolve to exactly one file."""
        named = filter(self.in_title, self.subjects)
        return sorted({m.files[0] for m in named if m.kind in ("file", "symbol") and len(m.files) == 1})

    @property
    def places(self) -> list[Mention]:
        """The files and directories that the title names."""
        return [m for m in self.mentions if m.kind in ("file", "folder") and not m.symbols and self.in_title(m)]

    @property
    def kind(self) -> Kind:
        """The kind of search that suits it."""
        kinds = {mention.kind for mention in self.mentions}
        if self.target:
            return "dependency"
        if "quote" in kinds:
            return "exact"
        if self.places and (self.purpose == "sweep" or (kinds == {"folder"} and not self.is_report)):
            return "structural"
        return "identifier" if kinds else "conceptual"

    @property
    def missing(self) -> str | None:
        """The name that the request asks to rename, if the repository does not have it."""
        if self.purpose != "rename" or self.target:
            return None
        return next(filter(is_code_shaped, WORD.findall(self.order)), None)

    def mentioning(self, mention: Mention) -> "Query":
        return self if mention in self.mentions else replace(self, mentions=(*self.mentions, mention))

    def in_title(self, mention: Mention) -> bool:
        return mention.kind != "frame" and mention.text.lower() in self.sections.title.lower()


def request_text(text: str, subject: str | None) -> str:
    """Return the text with its subject, if it has one, as its title."""
    return f"{subject}\n{text}" if subject else text


def read_query(text: str, resolver: Resolver | None, classifier: Classifier, ask_llm: AskLlm | None = None) -> Query:
    """Return the request as a query. Without a `resolver` it mentions nothing."""
    text = unicodedata.normalize("NFC", _URL.sub(lambda url: unquote(url[0]), _shorten(text.strip())))
    sections = split_sections(_ESCAPE.sub("", text))
    words = content_words(f"{sections.title} {sections.prose}") or content_words(sections.code)
    query = Query(sections, words, resolver.resolve(sections) if resolver else ())
    target = _likeliest_target(query, resolver, classifier.frequencies) if resolver else None
    is_named = bool(resolver and target and resolver.is_clear_name(target, classifier.frequencies))
    if target and is_named:
        query = query.mentioning(target)
    # A plain word may be no name, so it does not steer the search. But it must not blur the purpose if it is one.
    names = query.mentioning(target).mentions if target else query.mentions
    purposes = weigh_purposes(query.order, names, classifier, None if query.is_report else ask_llm)
    purpose = choose_purpose(purposes, is_report=query.is_report, has_body=bool(sections.prose), is_named=is_named)
    query = replace(query, purpose=purpose)
    # A plain word that the code merely contains can be renamed, but it has no signature and no place.
    is_mere_word = target and target.kind == "use" and not is_code_shaped(target.text)
    if target and purpose in FOLLOWS_EDGES and (purpose == "rename" or not is_mere_word):
        return replace(query.mentioning(target), target=target)
    if resolver and purpose == "sweep" and not query.places:
        folder = resolver.plain_folder(query.order, classifier.frequencies)
        return query.mentioning(folder) if folder else query
    return query


def _likeliest_target(query: Query, resolver: Resolver, frequencies: Mapping[str, int]) -> Mention | None:
    """Return what the request would be about if it changed an interface: the first clear name, else the first one.

    A file counts only if no name comes with it, since it then mostly says where that name is or should go.
    """
    names = [subject for subject in query.subjects if subject not in query.places]
    if not any(name.kind != "use" for name in names):
        plain = resolver.plain_name(_without(query.order, query.mentions), frequencies)
        comes_first = plain and all(query.order.find(plain.text) < query.order.find(one.text) for one in query.subjects)
        if plain and (comes_first or resolver.is_clear_name(plain, frequencies)):
            names.append(plain)

    def doubt(name: Mention) -> tuple[bool, int]:
        return not resolver.is_clear_name(name, frequencies), query.order.find(name.text)

    return min(names or query.subjects, key=doubt, default=None) or resolver.common_name(query.order, frequencies)


def _without(text: str, mentions: tuple[Mention, ...]) -> str:
    for mention in mentions:
        text = text.replace(mention.text, " ")
    return text


def content_words(text: str) -> tuple[str, ...]:
    words = dict.fromkeys(WORD.findall(text))
    return tuple(word for word in words if word.lower() not in STOP_WORDS and word_keys(word))[:MAX_WORDS]


def search_terms(text: str) -> Terms:
    """Return the search keys of a text, all with the same weight."""
    keys = [key for word in content_words(text) for key in word_keys(word)]
    return dict.fromkeys([*keys, *pair_keys(text)[:MAX_WORDS]], 1.0)


def weighted_terms(sections: Sections) -> Terms:
    """Return the search keys of a whole request. A key weighs more the more often it occurs, and most in the title."""
    counts: defaultdict[int, float] = defaultdict(float)
    for text, weight in zip((sections.title, sections.prose, sections.code), SECTION_WEIGHTS, strict=True):
        words = (word for word in WORD.findall(text) if word.lower() not in STOP_WORDS)
        for key in [*(key for word in words for key in word_keys(word)), *pair_keys(text)]:
            counts[key] += weight
    return {key: count / (count + HALF_WEIGHT_COUNT) for key, count in counts.items()}


def sentences(text: str) -> list[str]:
    return re.split(r"[.?!;]\s+|\n+", text)


def _shorten(text: str) -> str:
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"
