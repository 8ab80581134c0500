"""Read a request as a search query: its words, the code that it names, and the kind of search that suits it."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import unquote

from shunter.topology import request_patterns
from shunter.topology.inverted_index import Terms
from shunter.topology.mentions import Mention, Resolver, is_code_shaped
from shunter.topology.search_keys import WORD, pair_keys, word_keys
from shunter.topology.sections import Sections, split_sections

Kind = Literal["identifier", "exact", "conceptual", "dependency", "structural"]

# These bound the time of a decision. A longer text is read from both ends, where people put the request.
MAX_CHARACTERS = 12_000
MAX_WORDS = 200
# What a word counts for in the title, the prose and a code sample, and the count at which it has half of its full
# weight. They are round numbers, not tuned.
SECTION_WEIGHTS, HALF_WEIGHT_COUNT = (3, 1, 0.5), 4
# Of the benchmark's rows, most issues have this many words under the title, and few commit messages do.
REPORT_WORDS = 15

_URL = re.compile(r"https?://\S+")
# The backslashes that Markdown and shells put in `app/\[id\]/my\ page.tsx`. In `app\[id]`, one separates folders.
_ESCAPE = re.compile(r"(?<=/)\\(?=[\[(_$])|\\(?=[\])])|(?<=\w)\\(?= \w)")
_SCOPE = re.compile(r"^\S+: ")


@dataclass(frozen=True, slots=True)
class Query:
    """A parsed request. `headline` is its title in lower case, and `words` are its words less stop words."""

    sections: Sections
    headline: str
    kind: Kind
    words: tuple[str, ...]
    mentions: tuple[Mention, ...]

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
    def asks_for_users(self) -> bool:
        """Whether it asks what uses a name, or what a file depends on."""
        return bool(request_patterns.USERS.search(self.headline))

    @property
    def subjects(self) -> tuple[Mention, ...]:
        """The files and names that the headline mentions, in order, without the scope in "fix(scope): ..."."""
        sentence = _SCOPE.sub("", self.headline)
        return tuple(
            m for m in self.mentions if m.kind not in ("quote", "folder", "frame") and m.text.lower() in sentence
        )

    @property
    def target(self) -> Mention:
        """The mention whose users or dependencies a dependency query asks about."""
        return (
            self.acts_on(request_patterns.RENAMED)
            or self.acts_on(request_patterns.MOVED_OR_REMOVED)
            or self.subjects[0]
        )

    @property
    def definitions(self) -> list[int]:
        """The files that define the headline's subjects, for subjects that resolve to exactly one file."""
        return sorted({m.files[0] for m in self.subjects if m.kind in ("file", "symbol") and len(m.files) == 1})

    @property
    def is_trivial(self) -> bool:
        """Whether the headline asks for one trivial edit, such as a typo, and nothing else."""
        if not request_patterns.TRIVIAL.search(self.headline):
            return False
        wide = request_patterns.EVERYWHERE.search(self.headline) or request_patterns.ALL.search(self.headline)
        return not (
            wide
            or request_patterns.LIST.search(self.headline)
            or len(self.definitions) > 1
            or self.kind in ("structural", "dependency")
        )

    @property
    def covers_directory(self) -> bool:
        """Whether it asks to change every file of a directory. A fault on "all backends" may have one cause."""
        return bool(request_patterns.EDITS["sweep"].search(self.headline)) and not request_patterns.EDITS["fix"].search(
            self.headline
        )

    @property
    def missing(self) -> str | None:
        """The name that the request asks to rename, if the repository does not have it."""
        renamed = request_patterns.RENAMED.search(self.sections.title)
        lost = renamed and is_code_shaped(renamed[1]) and not self.acts_on(request_patterns.RENAMED)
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
        return mention.kind != "frame" and mention.text.lower() in self.headline


def request_text(text: str, subject: str | None) -> str:
    """Return the text with its subject, if it has one, as its title."""
    return f"{subject}\n{text}" if subject else text


def read_query(text: str, resolver: Resolver | None) -> Query:
    text = unicodedata.normalize("NFC", _URL.sub(lambda url: unquote(url[0]), _shorten(text.strip())))
    sections = split_sections(_ESCAPE.sub("", text))
    if request_patterns.ORDERS_RENAME.match(sections.prose) and not request_patterns.RENAMED.search(sections.title):
        # The title is only a heading, such as "Naming", and the next line says what to do.
        order, _, rest = sections.prose.partition("\n")
        sections = replace(sections, title=order, prose=f"{sections.title}\n{rest}")
    words = content_words(f"{sections.title} {sections.prose}") or content_words(sections.code)
    mentions = resolver.resolve(sections) if resolver else ()
    query = Query(sections, " ".join(sections.title.lower().split()), "conceptual", words, mentions)
    return replace(query, kind=_classify(query))


def content_words(text: str) -> tuple[str, ...]:
    words = dict.fromkeys(WORD.findall(text))
    return tuple(word for word in words if word.lower() not in request_patterns.STOP_WORDS and word_keys(word))[
        :MAX_WORDS
    ]


def search_terms(text: str) -> Terms:
    """Return the search keys of a text, all with the same weight."""
    keys = [key for word in content_words(text) for key in word_keys(word)]
    return dict.fromkeys([*keys, *pair_keys(text)[:MAX_WORDS]], 1.0)


def weighted_terms(sections: Sections) -> Terms:
    """Return the search keys of a whole request. A key weighs more the more often it occurs, and most in the title."""
    counts: defaultdict[int, float] = defaultdict(float)
    for text, weight in zip((sections.title, sections.prose, sections.code), SECTION_WEIGHTS, strict=True):
        words = (word for word in WORD.findall(text) if word.lower() not in request_patterns.STOP_WORDS)
        for key in [*(key for word in words for key in word_keys(word)), *pair_keys(text)]:
            counts[key] += weight
    return {key: count / (count + HALF_WEIGHT_COUNT) for key, count in counts.items()}


def sentences(text: str) -> list[str]:
    return re.split(r"[.?!;]\s+|\n+", text)


def _shorten(text: str) -> str:
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def _moves_or_removes(query: Query) -> bool:
    """Return whether the request moves or removes a definition. "Remove old signals" does not remove signals.py."""
    gone = query.acts_on(request_patterns.MOVED_OR_REMOVED)
    if not gone or gone.kind == "use" or request_patterns.UNUSED.search(query.headline):
        return False
    return gone.kind != "file" or bool(gone.symbols) or is_code_shaped(gone.text) or "module" in query.headline


def _classify(query: Query) -> Kind:
    headline, kinds = query.headline, {mention.kind for mention in query.mentions}
    if query.acts_on(request_patterns.RENAMED) or _moves_or_removes(query):
        return "dependency"
    # In the title of a report, "everywhere" or "all calls" describes the fault and not the change.
    if (
        query.subjects
        and not query.is_report
        and (request_patterns.AFFECTS_USERS.search(headline) or query.asks_for_users)
    ):
        return "dependency"
    if "quote" in kinds:
        return "exact"
    names_folder = kinds == {"folder"} and any(map(query.in_headline, query.mentions))
    if not query.is_report and (names_folder or (not kinds and request_patterns.STRUCTURE.search(headline))):
        return "structural"
    return "identifier" if kinds else "conceptual"
