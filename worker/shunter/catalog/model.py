"""The catalogue's data model: its settings, scenes and labelled rows."""

from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from shunter.catalog.clarify import ClarifyConfig, expand_short_form
from shunter.catalog.presets import Presets
from shunter.catalog.redaction import DEFAULT_REDACTIONS, Redaction, Redactor
from shunter.catalog.rules import Condition, QueueRule, Rule
from shunter.catalog.section import Destination, Section, omitted_when_unset
from shunter.labels.provenance import uses
from shunter.messages import Intent, LlmAnswer, Request, TopologyName
from shunter.origin import Origin, joined, origin_of
from shunter.text import fold

SearchPath = Literal["names", "embeddings", "tree", "reformulations", "llm", "expansion", "centrality"]
# The kinds of sentence: what a code request asks for, and a clause's stance towards an action.
Purpose = Literal[
    "rename",
    "signature",
    "move",
    "trivial",
    "inside",
    "bug",
    "sweep",
    "users",
    "dependencies",
    "question",
    "investigation",
]
Stance = Literal["request", "remark", "correction", "removal", "refusal", "keep", "retraction"]
# What a user says to a question about two scenes.
Choice = Literal["first", "second", "neither", "subject"]


class SelectorConfig(Section):
    """The `selector` section of catalog.yaml: how code is searched, and how a topology is chosen.

    Attributes:
        search: The search paths to add to BM25. `names` resolves identifiers, paths and quotes. `centrality` favours
            long and well-connected files. `llm` lets an LLM, if one is set, guide a beam search down the tree in at
            most three calls (after PageIndex). `embeddings` compares the request with each symbol's opening lines,
            which makes indexing far slower. `tree` blends in the score of a file's directory (after LATTICE).
            `reformulations` searches for several forms of the request (after KohakuRAG). `expansion` adds the
            neighbours of the best files (after RepoGraph).
        relevance: A file counts in the complexity vector if it is this likely to change, against the best file.
        min_known_words: With a smaller share of its words in the code, a request that names nothing is DEEPRESEARCH.
        fastpath_lines: The most changed lines for FASTPATH, when calibrating.
        subagent_files: The most files for SUBAGENT.
        confusion_cost: Each point above 1 adds the price of a SUBAGENT plan to confusing FASTPATH with MULTIAGENT.
        wasted_attempt_tokens: The price, in tokens, of an escalation's delay. Higher values favour larger topologies.
    """

    search: tuple[SearchPath, ...] = ("names", "centrality", "llm")
    relevance: float = Field(0.2, gt=0, le=1)
    min_known_words: float = Field(0.5, ge=0, le=1)
    fastpath_lines: int = Field(15, ge=1)
    subagent_files: int = Field(3, ge=1)
    confusion_cost: float = Field(1.0, ge=1, le=100)
    wasted_attempt_tokens: int = Field(0, ge=0, le=10**12)


DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The scene of a request that names a repository and matches no other.
CODE_SCENE = "code"


class Scene(Destination, Condition):
    """One scene file: a kind of request, the ways to recognise it, and the queue that it goes to.

    It also takes the keys of a destination. It needs a `name`, and a description, examples, keywords or patterns
    unless a rule on `meta` leads to it.

    Attributes:
        name: Unique, and not `none`. It may be a path such as `user/registration`. Its words help to route.
        description: What the scene owns, in a line or two. The fuzzy layer and the LLM read it.
        title: What a question to the user calls the scene. By default its name.
        kind: With `code`, a decision also gets a topology and a plan.
        repo: The repository for a request that names none. It must be under `repos`.
        patterns: RE2 expressions, searched anywhere in the text. RE2 has no lookaround or backreferences.
        keywords: Whole words or phrases. `rate` does not match "generate", and `C++` works.
        examples: Requests as people write them. Aim for ten or more, worded in different ways.
        generated: Examples that an LLM wrote. They never match exactly or set the gate.
        max_error: The share of the requests that this scene receives that may be wrong.
        card: The name on the agent card that the scene was imported from.
        queues: Other destinations, each with a condition on `meta`. The first that holds replaces `queue`.
        when: The values that `meta` must have for a request to go to this scene.
        unless: The values that it must not have.
    """

    name: str
    description: str = ""
    title: str | None = omitted_when_unset()
    kind: Literal["chat", "code"] = "chat"
    repo: str | None = None
    patterns: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    generated: tuple[str, ...] = omitted_when_unset(())
    max_error: Annotated[float, Field(gt=0, lt=1)] | None = omitted_when_unset()
    card: str | None = omitted_when_unset()
    queues: tuple[QueueRule, ...] = omitted_when_unset(())

    @model_validator(mode="before")
    @classmethod
    def _default_queues(cls, data: Any) -> Any:
        """Name the queue after the scene. An entry of `queues` without its own `deliver` is delivered as it is."""
        if not isinstance(data, dict):
            return data
        scene = {"queue": f"agents.{data.get('name')}", **data}
        if isinstance(data.get("queues"), list | tuple):
            inherited = {key: data[key] for key in Destination.model_fields if key in data and key != "queue"}
            scene["queues"] = [
                inherited | entry if isinstance(entry, dict) and "deliver" not in entry else entry
                for entry in data["queues"]
            ]
        return scene

    @property
    def display_name(self) -> str:
        """The `title`, or else the name with spaces between its words."""
        return self.title or self.name.replace("_", " ").replace("-", " ")

    def matches_meta(self, rules: Iterable[Rule]) -> bool:
        """Return whether a request's `meta` can lead to the scene, by its `when` or by one of the catalogue's rules."""
        return bool(self.when) or any(rule.scene == self.name for rule in rules)

    def matches_text(self, rules: Iterable[Rule]) -> bool:
        """Return whether a request's text can lead to the scene.

        A description is enough, unless `meta` leads to the scene: there it only says what the scene is for.
        """
        if self.examples or self.generated or self.patterns or self.keywords:
            return True
        return bool(self.description.strip()) and not self.matches_meta(rules)


class FixedGate(Section):
    """A `gate` with fixed limits: the least similarity to an example, and the least lead over the next scene."""

    threshold: float = Field(0.55, ge=0, le=1)
    margin: float = Field(0.1, ge=0, le=1)


class Lexicon(Section):
    """The `lexicon` section: extra words for keyword analysis, listed by intent, entity or domain."""

    intents: dict[Intent, tuple[str, ...]] = Field(default_factory=dict)
    entities: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    domains: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class ExtraLayer(Section):
    """A layer from another package: the name of its entry point, and the built-in layer that it runs before."""

    name: str
    before: Literal["exact", "fuzzy", "keyword", "split", "llm", "topology"] = "fuzzy"


class Config(Section):
    """The content of catalog.yaml. Relative paths start from the catalogue's folder.

    Attributes:
        format: The version of the catalogue's files. Required.
        encoder: A sentence-transformers name or folder, or `plugin:NAME`. The default reads only English, and
            `sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2` reads about fifty languages.
        languages: The users' languages, in which `import --generate` writes.
        device: Or `cuda`.
        max_error: The error budget: the share of routed requests that may be wrong.
        gate: Or a fixed one, such as `{threshold: 0.55, margin: 0.1}`: the nearest example's similarity must reach
            the threshold, and lead the next scene by the margin.
        fallback: The destination of requests that no scene gets, by default `{queue: agents.general}`.
        split: Make a step of each request in a message that holds several.
        clarify: Ask the user when two scenes are close: `true`, a question, or `{question, seconds}`.
        rules: Rules that send requests to a `scene` by `meta` alone.
        route_automatic: Route automatic replies and bounces, which otherwise fall back.
        redact: The personal data to mask, by default `[card, email, phone]`. `[]` masks nothing.
        layers: Layers from other packages, each with its `name` and the built-in one that it runs `before`.
        repos: Repositories by name, as in `{shop: ../shop}`. A catalogue with these needs no scene.
        topologies: A destination for a topology, as in `{MULTIAGENT: {queue: agents.team}}`. It wins over the scene's.
        selector: How code requests are searched and sized.
        plans: The rules of plans, and the preset of each kind of step.
        lexicon: More words for keyword analysis, as in `{intents: {create: [book]}, entities: {}, domains: {}}`.
        kinds: More examples of each kind of sentence.
    """

    format: Literal[1] = 1
    encoder: str = DEFAULT_ENCODER
    languages: tuple[str, ...] = omitted_when_unset(())
    device: Literal["cpu", "cuda"] = "cpu"
    max_error: float = Field(0.03, gt=0, lt=1)
    gate: Literal["calibrated"] | FixedGate = "calibrated"
    fallback: Destination = Destination(queue="agents.general")
    split: bool = True
    clarify: Annotated[ClarifyConfig | None, BeforeValidator(expand_short_form)] = omitted_when_unset()
    rules: tuple[Rule, ...] = omitted_when_unset(())
    route_automatic: bool = omitted_when_unset(False)
    redact: tuple[Redaction, ...] = omitted_when_unset(DEFAULT_REDACTIONS)
    layers: tuple[ExtraLayer, ...] = ()
    repos: dict[str, str] = Field(default_factory=dict)
    topologies: dict[TopologyName, Destination] = Field(default_factory=dict)
    selector: SelectorConfig = SelectorConfig()
    plans: Presets = Presets()
    lexicon: Lexicon = Lexicon()
    kinds: dict[Purpose | Stance | Choice, tuple[str, ...]] = omitted_when_unset({})

    @model_validator(mode="before")
    @classmethod
    def _move_approval_rule(cls, data: Any) -> Any:
        """Accept `approve_above` at the top level too, beside `max_error`, as well as under `plans`."""
        if not (isinstance(data, dict) and "approve_above" in data and isinstance(data.get("plans", {}), dict)):
            return data
        rest = dict(data)
        plans = {"approve_above": rest.pop("approve_above"), **rest.get("plans", {})}
        return rest | {"plans": plans}


class Row(Section):
    """A request in a row file, with its label.

    Args:
        text: The request. It may be empty if there is a subject.
        scene: The label, or None for out of scope.
        source: The provenance of a learned row, which says what it may be used for.
        conversation: The conversation that the request is a turn of.
        reply: What the agent answered to it.
        subject: The subject of an e-mail, or the title of a ticket.
        meta: The request's `meta`.
        origin: Hashes by which `shunter forget` finds a row that was taken from traffic.
        llm: What the LLM answered about the request, if that is known.
    """

    text: str
    scene: str | None
    source: str | None = None
    conversation: str | None = omitted_when_unset()
    reply: str | None = omitted_when_unset()
    subject: str | None = omitted_when_unset()
    meta: Any = omitted_when_unset()
    origin: Origin = omitted_when_unset(())
    llm: LlmAnswer | None = omitted_when_unset()

    def __hash__(self) -> int:
        # `meta` is usually a dict, which has no hash.
        return hash((self.text, self.scene, self.subject))

    @property
    def full_text(self) -> str:
        """The text under its subject, written as a mail header. It identifies the row, and is saved as an example."""
        return with_subject(self.text, self.subject)

    @property
    def whole_origin(self) -> Origin:
        """The row's `origin`, with that of its own `conversation` and `meta`."""
        return joined(self.origin, origin_of(None, self.conversation, self.meta))

    def masked(self, redact: Redactor) -> Self:
        """Return the row with personal data masked. MIME is decoded, since any of its parts can hide some."""
        if not redact:
            return self
        from shunter.reading.message import plain_text
        from shunter.reading.parts import is_mime

        text, subject = plain_text(self.text, self.subject)
        if not is_mime(self.text) and redact(text) == text and redact(self.text) == self.text:
            text = self.text
            subject = self.subject
        meta = redact.json(self.meta)
        origin = self.origin if meta == self.meta else self.whole_origin
        texts = {"text": text, "subject": subject, "reply": self.reply}
        masked = {name: value and redact(value) for name, value in texts.items()}
        return self.model_copy(update={**masked, "meta": meta, "origin": origin})

    def request(self, id: str, repo: str | None = None) -> Request:
        """Return the request that a producer would send for this row."""
        meta = {} if self.meta is None else self.meta
        return Request(id, self.text, repo, meta=meta, conversation=self.conversation, subject=self.subject)


AnyRow = TypeVar("AnyRow", bound=Row)


def with_subject(text: str, subject: str | None) -> str:
    """Return one text that the `read` layer reads as it reads `text` with this subject."""
    return f"Subject: {' '.join(subject.split())}\n\n{text}".rstrip() if subject else text


_redactor = lru_cache(maxsize=8)(Redactor)


class Catalog(Section):
    """A whole catalogue: its settings, scenes, rejects and learned rows.

    `rejects` are examples of requests that no scene owns. `generated_rejects`, which an LLM wrote, and `learned` rows
    train the fuzzy layer, but the exact layer does not match them.
    """

    folder: Path = Field(Path(), exclude=True)
    config: Config = Config()
    scenes: tuple[Scene, ...] = ()
    rejects: tuple[str, ...] = ()
    generated_rejects: tuple[str, ...] = omitted_when_unset(())
    learned: tuple[Row, ...] = ()

    @cached_property
    def by_name(self) -> dict[str, Scene]:
        return {scene.name: scene for scene in self.scenes}

    @property
    def scene_budgets(self) -> dict[str, float]:
        """The `max_error` of each scene that has its own."""
        return {scene.name: scene.max_error for scene in self.scenes if scene.max_error is not None}

    @property
    def redactor(self) -> Redactor:
        """Masks what `redact` names."""
        return _redactor(self.config.redact)

    def masked(self, rows: Iterable[AnyRow]) -> list[AnyRow]:
        """Return the rows as the catalogue may store them, with what `redact` names masked."""
        return [row.masked(self.redactor) for row in rows]

    def rows(self) -> list[Row]:
        """Return the examples, rejects and learned rows, which the fuzzy layer is fitted on."""
        written = [Row(text=text, scene=scene.name) for scene in self.scenes for text in scene.examples]
        learned = (row for row in self.learned if uses(row.source).teaches)
        return [*written, *(Row(text=text, scene=None) for text in self.rejects), *learned]

    def destination(self, scene: str | None, topology: TopologyName | None = None, meta: Any = None) -> Destination:
        """Return where a request with this `meta` is delivered. A topology's own queue overrides the scene's."""
        if scene is None:
            return self.config.fallback
        if topology in self.config.topologies:
            return self.config.topologies[topology]
        if (found := self.by_name.get(scene)) is None:
            return Destination(queue=f"agents.{scene}")
        return next((rule for rule in found.queues if rule.holds(meta)), found)

    def without(self, texts: Collection[str]) -> "Catalog":
        """Return a copy without the examples, rejects and learned rows that match `texts` in any case or accents."""
        unseen = set(map(fold, texts))

        def kept(examples: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(text for text in examples if fold(text) not in unseen)

        return Catalog(
            folder=self.folder,
            config=self.config,
            scenes=tuple(scene.model_copy(update={"examples": kept(scene.examples)}) for scene in self.scenes),
            rejects=kept(self.rejects),
            generated_rejects=self.generated_rejects,
            learned=tuple(row for row in self.learned if fold(row.full_text) not in unseen),
        )
