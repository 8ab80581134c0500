"""Which requests to forget, and how to recognise one in each form in which it is stored."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from shunter.catalog.model import Catalog, Row
from shunter.catalog.redaction import Redactor
from shunter.errors import ShunterError
from shunter.origin import Origin, meta_hash, meta_hashes, meta_values, origin_of
from shunter.plans.attempts import request_id
from shunter.reading.message import plain_text, read_message
from shunter.text import fold, is_blank, printable
from shunter.transport.history_record import HistoryRecord, text_digest
from shunter.transport.traffic_sample import MAX_TEXT


class Selection:
    """The requests that have one of the `ids`, `conversations` or `texts`, or all of the values in `meta`.

    It remembers the id and the text of each request that it recognises. Those lead to what is stored without an
    origin, such as an agent's result or a correction that gave only a text.

    Args:
        ids: Ids of requests.
        conversations: Ids of conversations.
        meta: Conditions, each `KEY=VALUE` or a JSON object.
        texts: Whole texts of requests.
        catalog: The name of the catalogue whose requests are meant, or None for the unnamed one.

    Attributes:
        found_ids: The ids that were named or found.
        found_texts: The `text_key` of every form of each text that was named or found.
        published_names: The names of the fleet's catalogues.

    Raises:
        ShunterError: Nothing is named, a value is blank or not UTF-8, or a condition is malformed.
    """

    def __init__(
        self,
        ids: Collection[str] = (),
        conversations: Collection[str] = (),
        meta: Collection[str] = (),
        texts: Collection[str] = (),
        catalog: str | None = None,
    ) -> None:
        if not (given := [*ids, *conversations, *meta, *texts]):
            raise ShunterError("say what to forget: give a request's id, --conversation, --meta KEY=VALUE or --text")
        if any(map(is_blank, given)):
            raise ShunterError("an id, a conversation, a meta value or a text to forget is blank")
        if any(value.encode(errors="replace").decode() != value for value in given):
            raise ShunterError("an id, a conversation, a meta value or a text to forget is not valid UTF-8")
        self.ids, self.conversations, self.catalog = tuple(ids), set(conversations), catalog
        self.found_ids = set(ids)
        self.found_texts: set[str] = set()
        self._redactors: set[Redactor] = set()
        self.published_names: Collection[str] = ()
        self._named = {*(origin_of(id)[0] for id in ids), *(origin_of(None, name)[0] for name in conversations)}
        self._meta = set(meta_hashes(meta))
        self._texts = tuple(texts)
        self._named_texts = set(map(text_key, texts))
        self._named_digests = set(map(text_digest, texts))

    def mask_with(self, catalogs: Iterable[Catalog]) -> None:
        """Also look for texts as the `redact` of these catalogues would have stored them."""
        self._redactors |= {catalog.redactor for catalog in catalogs if catalog.redactor}
        masked = [redact(text) for text in self._texts for redact in self._redactors]
        self._named_texts.update(map(text_key, masked))
        self._named_digests.update(map(text_digest, masked))

    @property
    def names_any_text(self) -> bool:
        return bool(self._texts)

    @property
    def origin(self) -> Origin:
        """The hashes of all that was named, and of the ids that were found."""
        return (*self._named, *self._meta, *(part for id in self.found_ids for part in origin_of(id)))

    def has_origin(self, origin: Origin) -> bool:
        return not self._named.isdisjoint(origin) or bool(self._meta and self._meta.issubset(origin))

    def names_text(self, text: str) -> bool:
        """Return whether the user named this very text."""
        return bool(self._named_texts) and text_key(text) in self._named_texts

    def has_text(self, text: str) -> bool:
        """Return whether a selected request has this text."""
        return self.names_text(text) or (bool(self.found_texts) and text_key(text) in self.found_texts)

    def has_sample(self, text: str, origin: Origin) -> bool:
        """Return whether a sampled request is selected. One without an origin is known by its text."""
        if found := self.has_origin(origin) or (self.names_text(text) if origin else self.has_text(text)):
            self.add_text(text)
        return found

    def has_row(self, row: Row) -> bool:
        """Return whether a row is selected.

        One row stands for all the requests with its text, so the text is enough. That does not hold for the turn of a
        conversation, which is often just "yes".
        """
        by_text = self.names_text if row.conversation else self.has_text
        if found := self.has_origin(row.whole_origin) or by_text(row.full_text):
            self.add_text(row.text, row.subject)
        return found

    def has_record(self, record: HistoryRecord) -> bool:
        """Return whether a record of the history is selected. A decision's record must come before its later events."""
        if record.catalog_name != self.catalog:
            return self._has_id_of_other_catalog(record.id, record.catalog_name)
        origin = (*origin_of(record.id, record.conversation), *record.origin)
        follows = record.event != "decided" and record.id in self.found_ids
        found = self.has_sample(record.text, origin) or record.text_digest in self._named_digests or follows
        if found:
            self.found_ids.add(record.id)
        return found

    def has_message(self, message: Any) -> bool:
        """Return whether a request, a decision, or a plan or result that holds one, is selected. It may be invalid."""
        if not isinstance(message, dict):
            return False
        for name in ("decision", "plan", "request"):
            inner = parsed(message.get(name))
            if isinstance(inner, dict) and ("text" in inner or "decision" in inner):
                return self.has_message(inner)
        fields = {name: value for name, value in message.items() if isinstance(value, str)}
        if "text" not in fields and "delivery_id" in fields:
            return request_id(fields["delivery_id"]) in self.found_ids
        # In a decision, `catalog` is the version of a bundle.
        if (catalog := fields.get("catalog_name" if "delivery_id" in fields else "catalog") or None) != self.catalog:
            return self._has_id_of_other_catalog(fields.get("id", ""), catalog)
        values = meta_values(parsed(message.get("meta"))) if self._meta else ()
        origin = (*origin_of(fields.get("id"), fields.get("conversation")), *(meta_hash(*pair) for pair in values))
        texts = [fields[name] for name in ("text", "original_text", "read") if name in fields]
        said = _other_texts(message)
        if isinstance(message.get("clarification"), dict):
            origin = (*origin, *origin_of(str(message["clarification"].get("id"))))
        if found := self.has_origin(origin) or any(map(self.names_text, [*texts, *said])):
            self.found_ids.update(filter(None, [fields.get("id")]))
            for text in texts:
                self.add_text(text, fields.get("subject"))
        return found

    def _has_id_of_other_catalog(self, id: str, catalog: str | None) -> bool:
        """Return whether a message of another catalogue is selected by its id."""
        if self.catalog is None:
            # Each published catalogue is swept in its turn, but a misspelt or unpublished one is not.
            return id in self.ids and catalog not in self.published_names
        # Results and other records that have only the id must stay with the request, or its plan would wait for them.
        self.found_ids.discard(id)
        return False

    def add_text(self, text: str, subject: str | None = None) -> None:
        """Remember a selected request's text in each form that a store may have."""
        plain, title = plain_text(text, subject)
        forms = {text, read_message(text, subject).text, f"{subject or ''}\n\n{text}", f"{title or ''}\n\n{plain}"}
        forms |= {redact(form) for form in forms for redact in self._redactors}
        self.found_texts.update(key for form in forms for cut in (form, form[:MAX_TEXT]) if (key := text_key(cut)))


def _other_texts(message: Mapping[str, Any]) -> list[str]:
    """Return what a message quotes of its user's other turns: earlier ones, and the answer to a question."""
    turns = parsed(message.get("earlier_turns"))
    parts = [*(turns if isinstance(turns, list) else ()), message.get("clarification")]
    return [str(part.get("text") or part.get("answer") or "") for part in parts if isinstance(part, dict)]


def text_key(text: str) -> str:
    """Return a key that is equal for all spellings of a text, with or without "Subject: " before its subject."""
    return fold(printable(text.removeprefix("Subject: ")))


def parsed(value: Any) -> Any:
    """Return the value that a JSON text spells, or else the value itself."""
    if isinstance(value, str | bytes):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def decoded(fields: Mapping[bytes, bytes]) -> dict[str, str]:
    """Return the fields of a stream entry as text."""
    return {name.decode(errors="replace"): value.decode(errors="replace") for name, value in fields.items()}
