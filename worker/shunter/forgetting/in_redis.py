"""Finds and deletes selected requests in Redis."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from shunter.catalog.model import Catalog
from shunter.deliveries.registry import find_delivery
from shunter.forgetting.in_queues import delete_entry, has_delivery, matching_entries, sweep_queue
from shunter.forgetting.selection import Selection, decoded, parsed
from shunter.origin import origin_of
from shunter.settings import Settings
from shunter.transport.agent_queues import all_destinations
from shunter.transport.audit_sample import AuditSample, SampledDecision
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.failed_messages import failed_key
from shunter.transport.history import History
from shunter.transport.keys import Keys, split_conversation
from shunter.transport.llm_cache import FORMAT as CACHE_FORMAT
from shunter.transport.llm_cache import AnswerCache
from shunter.transport.outbox import Outbox
from shunter.transport.stream_reader import Entry
from shunter.transport.traffic_sample import TrafficSample
from shunter.transport.turn_queues import TurnQueues

# The stores that all catalogues share, and whose records do not say which they belong to.
FOUND_BY_ID = ("results", "LLM cache", "ended plans", "records of ids")
_KEYS_AT_ONCE = 200
# What `wait` reports for a request that was deleted before it was decided.
_FORGOTTEN = b"forgotten: it was deleted with `shunter forget`"


class RedisSweep:
    """One pass over the keys of one catalogue, and those that all share. It only counts, unless `delete` is set.

    Args:
        redis: The connection.
        settings: The settings.
        selection: The requests to find.
        catalogs: The catalogues whose agents' queues are searched.
        delete: Whether to delete what is found.

    Attributes:
        found: The number of records found in each store.
        held: The number of selected messages that an agent or a Celery worker has taken and not finished.
    """

    def __init__(
        self, redis: Any, settings: Settings, selection: Selection, catalogs: Sequence[Catalog], delete: bool
    ) -> None:
        self._redis, self._settings, self._keys = redis, settings, Keys(settings.prefix, settings.catalog_name)
        self._selection, self._catalogs, self._delete = selection, catalogs, delete
        self.found: Counter[str] = Counter()
        self.held = 0

    def run(self) -> "RedisSweep":
        """Visit the stores in the order in which a request passes through them, so that it cannot slip past."""
        keys = self._keys
        self._waiting_requests()
        self._queue("results", keys.results)
        self._plans()
        self._queue("outbox", keys.redeliveries)
        self._outbox()
        self._queue("dead letters", keys.dead)
        self._queue("shadow stream", keys.shadow)
        self._decisions()
        self._answers()
        self._agent_queues()
        self._mails()
        self._conversations()
        self._llm_cache()
        self._samples()
        self.found["history"] += History(self._redis, keys).forget(self._selection.has_record, self._delete)
        self._records_of_ids()
        return self

    def _waiting_requests(self) -> None:
        keys, store = self._keys, "waiting requests"
        for entry in matching_entries(self._redis, keys.requests, self._selection.has_message):
            self.found[store] += 1
            if self._delete:
                self._withdraw(entry)
        self._strings(store, keys.key("conversations", "reading", ""), self._selection.has_message)
        start = keys.key("conversation", "waiting", "")
        for conversation in self._strings(store, start, self._selection.has_message):
            if self._delete:
                self._redis.zrem(keys.due_questions, start + conversation)
        is_task = partial(has_delivery, self._selection, [None])
        for key in self._scan(keys.task_queue("route")):
            self._queue(store, key, is_task)
        self.held += sum(is_task(parsed(task)[0]) for task in self._redis.hvals(keys.task_queue("unacked")))

    def _withdraw(self, entry: Entry) -> None:
        """Delete a request that has no decision yet, and tell a client that waits for one."""
        delete_entry(self._redis, entry)
        if entry.fields.get(b"conversation"):
            TurnQueues(self._redis, self._settings, "").withdraw(entry)
        if ttl := self._settings.decision_ttl:
            notice = self._keys.death(entry.request_id)
            self._redis.pipeline().set(notice, _FORGOTTEN, ex=ttl).publish(notice, "").execute()

    def _plans(self) -> None:
        for plan_id in self._strings("plans", self._keys.plan(""), self._selection.has_message):
            self.found["artifacts"] += self._redis.hlen(self._keys.artifacts(plan_id))
            if self._delete:
                self._redis.delete(self._keys.artifacts(plan_id))
                self._redis.zrem(self._keys.due_plans, plan_id)

    def _outbox(self) -> None:
        start = self._keys.outbox("message", "")
        for key in self._scan(start):
            if self._selection.has_message(parsed(self._redis.hget(key, "decision"))):
                self.found["outbox"] += 1
                if self._delete:
                    Outbox(self._redis, self._keys).withdraw(key.removeprefix(start))

    def _mails(self) -> None:
        for key in self._scan(self._keys.mail("")):
            request = parsed(self._redis.hget(key, "request"))
            if self._selection.has_message(request):
                self.found["mails"] += 1
                if self._delete:
                    self._redis.delete(key)

    def _decisions(self) -> None:
        has_message = self._selection.has_message

        def has_result(task: Any) -> bool:
            # Other Celery apps may keep their results under the same keys.
            result = task.get("result") if isinstance(task, dict) else None
            return isinstance(result, dict) and result.keys() >= {"delivery_id", "layer"} and has_message(result)

        self._strings("decisions", self._keys.outcome(""), has_message)
        self._strings("decisions", "celery-task-meta-", has_result)

    def _answers(self) -> None:
        """Delete the whole answer to a selected request. Its first entry has the decision."""
        for key in self._scan(self._keys.answer("")):
            first = self._redis.xrange(key, count=1)
            if first and self._selection.has_message(decoded(first[0][1])):
                self.found["answers"] += 1
                if self._delete:
                    self._redis.delete(key)

    def _agent_queues(self) -> None:
        """Sweep each queue in every form that it has had, since one bundle may deliver to it otherwise than another."""
        destinations = [one for catalog in self._catalogs for one in all_destinations(catalog)]
        kwargs_by_key: defaultdict[str, list[Mapping[str, str] | None]] = defaultdict(list)
        for one in destinations:
            queue = find_delivery(one.deliver).queue(one)
            if queue and one.kwargs not in kwargs_by_key[queue.key]:
                kwargs_by_key[queue.key].append(one.kwargs)
        for key, forms in kwargs_by_key.items():
            self._queue("agents' queues", key, partial(has_delivery, self._selection, forms))
        for name in {one.queue for one in destinations}:
            self._queue("agents' queues", failed_key(name))
            messages = (self._redis.hget(hold, "message") for hold in self._redis.zrange(f"{name}:leases", 0, -1))
            self.held += sum(self._selection.has_message(parsed(message)) for message in messages)

    def _conversations(self) -> None:
        """Delete the whole state of a conversation that has a selected turn, since its topic follows from that turn."""

        def has_turn(name: str, state: Any) -> bool:
            turns = state.get("turns", ()) if isinstance(state, dict) else ()
            origins = [(*origin_of(None, name), *turn.get("origin", ())) for turn in turns]
            return sum(map(self._selection.has_sample, (turn["text"] for turn in turns), origins)) > 0

        names = set(self._selection.conversations)
        for scoped, state in self._values(self._keys.key("conversation", "state", "")):
            catalog, name = split_conversation(scoped)
            if catalog == self._keys.catalog and has_turn(name, state):
                names.add(name)
        for scoped, sessions in self._values(self._keys.key("conversation", "sessions", "")):
            catalog, name = split_conversation(scoped)
            if catalog == self._keys.catalog and any(has_turn(name, one) for one in (sessions or {}).values()):
                names.add(name)
        store = ConversationStore(self._redis, self._keys)
        for name in names:
            stored = store.load(name)
            self.found["conversations"] += any(part is not None for part in (stored.state, stored.reply, stored.hold))
            if self._delete:
                store.forget(name)

    def _llm_cache(self) -> None:
        """Sweep the cached answers, after barring those to calls that are still open."""
        if self._delete:
            AnswerCache(self._redis, self._settings).bar(self._selection.origin)
        self._strings("LLM cache", self._keys.key("llm", CACHE_FORMAT, "answer", ""), self._has_answer)

    def _has_answer(self, state: Any) -> bool:
        """An answer that an earlier release cached has no origin. It may be about anyone, so it goes too."""
        if not (isinstance(state, dict) and "answer" in state):
            return False
        origin = tuple(state.get("origin", ()))
        by_id = any(origin_of(id)[0] in origin for id in self._selection.found_ids)
        return not origin or by_id or self._selection.has_origin(origin)

    def _samples(self) -> None:
        selection, traffic = self._selection, TrafficSample(self._redis, self._settings)
        requests = [request for request in traffic.read() if selection.has_sample(request.full_text, request.origin)]
        self.found.update("corrections" if one.source == "correction" else "traffic sample" for one in requests)
        if self._delete:
            traffic.forget(requests)

        def has_decision(one: SampledDecision) -> bool:
            if found := selection.has_sample(one.row().full_text, one.origin):
                selection.found_ids.add(one.request_id)
            quotes = selection.has_origin(one.earlier_origin) or any(selection.names_text(s) for _, s in one.earlier)
            self.found["audit sample"] += found or quotes
            return self._delete and (found or quotes)

        AuditSample(self._redis, self._settings).forget(has_decision)

        def has_outcome(fields: dict[str, str]) -> bool:
            return selection.has_sample(parsed(fields["outcome"])["text"], tuple(fields.get("origin", "").split()))

        for key in self._scan(self._keys.catalog_key("changes", "")):
            self._queue("outcomes", key, has_outcome)

    def _records_of_ids(self) -> None:
        """Delete what names a request only by its id: that its plan ended, that the id is taken, and why it failed."""
        ids = self._selection.found_ids
        self._queue("ended plans", self._keys.ended_plans, lambda fields: fields["id"] in ids)
        for id in ids:
            claim, death = self._keys.claim(id), self._keys.death(id)
            names = [claim] if self._redis.get(death) == _FORGOTTEN else [claim, death]
            self.found["records of ids"] += (self._redis.delete if self._delete else self._redis.exists)(*names)

    def _queue(self, store: str, key: str, matches: Callable[[Any], bool] | None = None) -> None:
        self.found[store] += sweep_queue(self._redis, key, matches or self._selection.has_message, self._delete)

    def _strings(self, store: str, start: str, matches: Callable[[Any], bool]) -> set[str]:
        """Sweep the string keys that begin with `start`, and return the rest of the name of each that matched."""
        names = {name for name, value in self._values(start) if matches(value)}
        self.found[store] += len(names)
        if self._delete and names:
            self._redis.delete(*(start + name for name in names))
        return names

    def _values(self, start: str) -> Iterator[tuple[str, Any]]:
        keys = self._scan(start)
        while some := list(islice(keys, _KEYS_AT_ONCE)):
            for key, value in zip(some, self._redis.mget(some), strict=True):
                yield key.removeprefix(start), parsed(value)

    def _scan(self, start: str) -> Iterator[str]:
        return iter({key.decode(errors="replace") for key in self._redis.scan_iter(f"{start}*", 5000)})
