"""The names of everything that one router keeps in Redis."""

from dataclasses import dataclass

# The consumer group through which workers read both streams.
GROUP = "workers"
# Stands between a catalogue's name and a conversation's id. turn_ids.lua joins them in the same way.
_SEPARATOR = "\x1f"


def split_conversation(scoped: str) -> tuple[str | None, str]:
    """Return the catalogue's name and the conversation's id that `Keys.scoped_conversation` joined."""
    catalog, separator, conversation = scoped.partition(_SEPARATOR)
    return (catalog or None, conversation) if separator else (None, scoped)


@dataclass(frozen=True, slots=True)
class Keys:
    """Builds the Redis keys under one prefix. `catalog` is the name of a catalogue, or None for the unnamed one."""

    prefix: str
    catalog: str | None = None

    def key(self, *names: str) -> str:
        """Return a key that all catalogues share."""
        return ":".join((self.prefix, *names))

    def catalog_key(self, *names: str) -> str:
        """Return a key that each catalogue has for itself."""
        return self.key("catalog", self.catalog, *names) if self.catalog else self.key(*names)

    def scoped_conversation(self, conversation: str) -> str:
        """Return a conversation's id as it appears in keys, where it differs from that id under another catalogue."""
        if self.catalog or _SEPARATOR in conversation:
            return f"{self.catalog or ''}{_SEPARATOR}{conversation}"
        return conversation

    @property
    def requests(self) -> str:
        return self.key("requests")

    @property
    def results(self) -> str:
        return self.key("results")

    @property
    def dead(self) -> str:
        return self.key("dead")

    @property
    def shadow(self) -> str:
        return self.key("shadow")

    @property
    def history(self) -> str:
        return self.key("history", "1")

    @property
    def history_readers(self) -> str:
        """The hash that holds each named reader's position in the history."""
        return self.key("history", "1", "readers")

    @property
    def catalog_names(self) -> str:
        """The set of the names under which catalogues are published."""
        return self.key("catalogs", "1")

    @property
    def ended_plans(self) -> str:
        return self.key("plans", "ended")

    @property
    def uncounted_endings(self) -> str:
        """The list of plans that a command ended, until a worker has added them to its metrics."""
        return self.key("plans", "uncounted", "1")

    @property
    def due_plans(self) -> str:
        return self.key("plans", "due")

    @property
    def due_questions(self) -> str:
        """The keys of the requests that wait for a user's answer, scored by when they stop waiting."""
        return self.key("conversations", "due")

    @property
    def ready_conversations(self) -> str:
        """The conversations whose next turn has been read and is waiting for a worker to take it."""
        return self.key("conversations", "ready")

    def conversation(self, part: str, name: str) -> str:
        """Return the key of a conversation's `state`, `reply`, `hold`, `sessions`, `waiting` request or `turns`."""
        return f"{self.prefix}:conversation:{part}:{self.scoped_conversation(name)}"

    def claim(self, request_id: str) -> str:
        """Return the key that records that an id has been used, and the hash of that request's content."""
        return f"{self.prefix}:id:{request_id}"

    def outcome(self, request_id: str) -> str:
        """Return the key that holds a request's decision for `wait`."""
        return f"{self.prefix}:outcome:{request_id}"

    def answer(self, request_id: str) -> str:
        """Return the stream that holds the answer to a request."""
        return f"{self.prefix}:answer:{request_id}"

    def death(self, request_id: str) -> str:
        """Return the key that tells `wait` that a request became a dead letter."""
        return f"{self.prefix}:death:{request_id}"

    @property
    def redeliveries(self) -> str:
        """The stream that the outbox's dead letters are replayed to."""
        return self.key("redeliveries")

    def outbox(self, *names: str) -> str:
        """Return one of the outbox's keys, which include the version of its format."""
        return self.key("outbox", "1", *names)

    def task_queue(self, name: str) -> str:
        return self.key("tasks", name)

    def artifacts(self, request_id: str) -> str:
        """The hash that holds the content of a plan's large artifacts, by their SHA-256."""
        return f"{self.prefix}:artifacts:{request_id}"

    def mail(self, reference: str) -> str:
        """The hash that holds a whole mail as `source`, and its request as `request`."""
        return self.key("mail", "1", reference)

    def plan(self, request_id: str) -> str:
        return f"{self.prefix}:plan:{request_id}"
