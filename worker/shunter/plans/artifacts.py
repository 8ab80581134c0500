"""Artifacts, which are the outputs that one step passes to later steps: making, validating and referring to them.

A plan's state is rewritten at every event, so it holds a large artifact as a reference: the artifact with its hash but
without its content. The content is stored once, beside the plan.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256

from shunter.messages import Artifact

# The most that one step may attach. The bytes are half of what a result may carry, which leaves room for JSON escapes.
MAX_ARTIFACTS = 32
MAX_BYTES = 4 * 1024 * 1024
# Longer content is replaced by a reference. This is about the size of the rest of a small plan's state.
MAX_INLINE_CHARACTERS = 4096

_EMPTY_HASH = sha256().hexdigest()


def make_artifact(kind: str, content: str) -> Artifact:
    """Return an artifact with the SHA-256 hash of its content."""
    return Artifact(kind, content, sha256(content.encode()).hexdigest())


def artifact_problem(artifacts: Sequence[Artifact], needed: Iterable[str] = (), references: bool = False) -> str | None:
    """Return what is wrong with a step's artifacts (too large, a wrong hash, a `needed` kind missing), or None.

    References count as valid only if `references` is true.
    """
    if len(artifacts) > MAX_ARTIFACTS or sum(len((a.kind + a.content).encode()) for a in artifacts) > MAX_BYTES:
        return f"more than {MAX_ARTIFACTS} artifacts or {MAX_BYTES} bytes; send a path or URL instead"
    for artifact in artifacts:
        intact = artifact.sha256.lower() == make_artifact(artifact.kind, artifact.content).sha256
        if not (intact or (references and is_reference(artifact))):
            return f"the artifact {artifact.kind!r} does not match its sha256"
    if missing := set(needed) - {artifact.kind for artifact in artifacts}:
        return f"no artifact of kind {min(missing)!r}"
    return None


def is_reference(artifact: Artifact) -> bool:
    """Return whether the artifact's content is stored apart from it."""
    return not artifact.content and artifact.sha256.lower() != _EMPTY_HASH


def as_references(artifacts: Iterable[Artifact]) -> tuple[Artifact, ...]:
    """Return the artifacts with each large one replaced by a reference."""
    return tuple(replace(a, content="") if len(a.content) > MAX_INLINE_CHARACTERS else a for a in artifacts)


def large_contents(artifacts: Iterable[Artifact]) -> dict[str, str]:
    """Return the contents that `as_references` leaves out, by hash."""
    return {a.sha256: a.content for a in artifacts if len(a.content) > MAX_INLINE_CHARACTERS}


def with_contents(artifacts: Iterable[Artifact], contents: Mapping[str, str]) -> tuple[Artifact, ...]:
    """Return the artifacts with each reference filled in from `contents`, if its hash is there."""
    return tuple(replace(a, content=contents.get(a.sha256, a.content)) for a in artifacts)
