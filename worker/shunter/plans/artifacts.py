"""Artifacts, which are the outputs that one step passes to later steps: making and validating them."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from shunter.messages import Artifact

# Artifacts live in the plan's state, which is rewritten at every transition. That limits their size.
MAX_ARTIFACTS = 32
MAX_BYTES = 128 * 1024


def make_artifact(kind: str, content: str) -> Artifact:
    """Return an artifact with the SHA-256 hash of its content."""
    return Artifact(kind, content, sha256(content.encode()).hexdigest())


def artifact_problem(artifacts: Sequence[Artifact], needed: Iterable[str] = ()) -> str | None:
    """Return what is wrong with a step's artifacts (too large, a wrong hash, a `needed` kind missing), or None."""
    if len(artifacts) > MAX_ARTIFACTS or sum(len((a.kind + a.content).encode()) for a in artifacts) > MAX_BYTES:
        return f"more than {MAX_ARTIFACTS} artifacts or {MAX_BYTES} bytes; send a path or URL instead"
    for artifact in artifacts:
        if artifact.sha256.lower() != make_artifact(artifact.kind, artifact.content).sha256:
            return f"the artifact {artifact.kind!r} does not match its sha256"
    if missing := set(needed) - {artifact.kind for artifact in artifacts}:
        return f"no artifact of kind {min(missing)!r}"
    return None
