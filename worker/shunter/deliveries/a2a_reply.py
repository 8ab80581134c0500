"""Makes one reply of an A2A agent's messages, status updates and artifacts."""

import json
from collections.abc import Iterable

from a2a.types import Artifact, Message, Part, StreamResponse, Task, TaskState, TaskStatus
from google.protobuf.json_format import MessageToDict

from shunter.deliveries.protocol import Reply, Session

# In these states a task waits for the user.
INTERRUPTED = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
_RUNNING = (TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class TaskReply:
    """Follows what an agent sends for one turn, and passes its text on in the order of arrival.

    Attributes:
        session: The session before this turn.
        task_id: The id of the agent's task, if it made one.
        state: The task's latest state. A plain message counts as a completed task.
        has_begun: Whether the agent has sent anything.
    """

    def __init__(self, reply: Reply, session: Session) -> None:
        self.session = session
        self.task_id = ""
        self.state: TaskState = TaskState.TASK_STATE_UNSPECIFIED
        self.has_begun = False
        self._reply = reply
        self._context_id = session.context_id
        # The text of each message and artifact, and what stands before it in the reply, by its id.
        self._texts: dict[str, str] = {}
        self._separators: dict[str, str] = {}
        self._last_kind = ""

    @property
    def has_stopped(self) -> bool:
        """Whether the task is over, or waits for the user."""
        return self.state not in _RUNNING

    def next_session(self) -> Session:
        """Return the session for the next turn, which continues the task only if that waits for the user."""
        if self.state not in INTERRUPTED:
            return Session(self._context_id)
        return Session(self._context_id, self.task_id, (*self.session.seen, *self._texts))

    def add_event(self, event: StreamResponse) -> None:
        self.has_begun = True
        if event.HasField("task"):
            self.add_task(event.task)
        elif event.HasField("message"):
            self._note_ids(event.message.context_id, event.message.task_id)
            self._add_status(TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=event.message))
        elif event.HasField("status_update"):
            self._note_ids(event.status_update.context_id, event.status_update.task_id)
            self._add_status(event.status_update.status)
        elif event.HasField("artifact_update"):
            self._note_ids(event.artifact_update.context_id, event.artifact_update.task_id)
            self._add_artifact(event.artifact_update.artifact, event.artifact_update.append)

    def add_task(self, task: Task) -> None:
        """Add a whole task, without what it had already in earlier turns."""
        self._note_ids(task.context_id, task.id)
        for artifact in task.artifacts:
            if artifact.artifact_id not in self.session.seen:
                self._add_artifact(artifact, append=False)
        self._add_status(task.status)

    def _note_ids(self, context_id: str, task_id: str) -> None:
        self._context_id = context_id or self._context_id
        self.task_id = task_id or self.task_id

    def _add_status(self, status: TaskStatus) -> None:
        self.state = status.state
        message: Message = status.message
        is_new = message.message_id not in self._texts and message.message_id not in self.session.seen
        # What an agent says as it fails or rejects the request is no reply.
        if is_new and status.state in (*_RUNNING, *INTERRUPTED, TaskState.TASK_STATE_COMPLETED):
            self._add(message.message_id, _text(message.parts), "last message" if self.has_stopped else "update")

    def _add_artifact(self, artifact: Artifact, append: bool) -> None:
        id = artifact.artifact_id
        text = _text(artifact.parts)
        if not self._texts.get(id):
            self._add(id, text, "artifact")
        elif append and id == next(reversed(self._texts)):
            self._texts[id] += text
            self._reply.stream(text)
        elif append or text != self._texts[id]:
            self._texts[id] = self._texts[id] + text if append else text
            self._reply.replace("".join(self._separators[each] + self._texts[each] for each in self._texts))

    def _add(self, id: str, text: str, kind: str) -> None:
        """Add a text, unless it repeats in another form what was just sent, as an artifact of streamed updates does."""
        if not text:
            return
        if kind != self._last_kind and _squeezed(self._reply.text).endswith(_squeezed(text)):
            return
        previous = next(reversed(self._texts.values()), "")
        self._texts[id] = text
        self._separators[id] = _separator(previous, text, both_updates=kind == self._last_kind == "update")
        self._last_kind = kind
        self._reply.stream(self._separators[id] + text)


def _text(parts: Iterable[Part]) -> str:
    """Return the parts as text: data as JSON, and a file as its URL or, if it is inline, its name."""
    texts = []
    for part in parts:
        if part.HasField("data"):
            texts.append(json.dumps(MessageToDict(part.data), ensure_ascii=False))
        elif part.HasField("raw"):
            texts.append(f"[file: {part.filename or part.media_type or 'unnamed'}]")
        else:
            texts.append(part.text or part.url)
    return "".join(texts)


def _separator(before: str, after: str, both_updates: bool) -> str:
    """Return a blank line to put between two texts, unless they bring their own space.

    Agents use status updates both for tokens and for notes, so two of those are parted only between sentences.
    """
    if not before or before[-1].isspace() or after[0].isspace():
        return ""
    if both_updates and not (before[-1] in ".…!?" and after[0].isupper()):
        return ""
    return "\n\n"


def _squeezed(text: str) -> str:
    return "".join(text.split())
