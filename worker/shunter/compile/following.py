"""Following git: keep the workers' index of each repository at the tip of a branch."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass

from redis import RedisError

from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import ShunterError
from shunter.settings import Settings
from shunter.topology.indexing.git import GitError, UntrustedClone, branch_tip, current_branch, fetch_upstream
from shunter.topology.indexing.repos import checkout, code_parts
from shunter.topology.indexing.sources import CommitTree
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.followed_indexes import FollowedIndexes
from shunter.transport.keys import Keys
from shunter.transport.server_stats import require_supported

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Followed:
    """A commit whose index was sent to the workers."""

    repo: str
    branch: str
    commit: str


class BranchFollower:
    """Follows `branch` in each of the catalogue's repositories, or else the branch that is checked out at the start.

    Raises ShunterError if a repository is not a git clone with that branch, or if Redis is not supported.
    """

    def __init__(self, catalog: Catalog, settings: Settings, branch: str | None = None) -> None:
        self._catalog, self._settings = catalog, settings
        self._roots = {repo: checkout(catalog, repo) for repo in catalog.config.repos}
        self._branches: dict[str, str] = {}
        self._fetch_errors: dict[str, str] = {}
        for repo, root in self._roots.items():
            try:
                self._branches[repo] = branch or current_branch(root)
                self._fetch(repo)
                branch_tip(root, self._branches[repo])
            except UntrustedClone:
                raise
            except GitError as error:
                raise ShunterError(f"cannot follow {repo!r}, which must be a git clone: {error}") from None
            if self._branches[repo] == "HEAD":
                log.warning("%s has no branch checked out, so its remote's default branch is followed", repo)
        redis, keys = connect(settings), Keys(settings.prefix, settings.catalog_name)
        require_supported(redis)
        if BundleRegistry(redis, keys).current() is None:
            log.warning("no bundle is published; workers use a followed index only after `shunter publish`")
        self._indexes = FollowedIndexes(redis, keys)
        self._encoder = prepare_encoder(catalog, settings)
        # For each repository, the commit that was last sent and the version of its index.
        self._sent: dict[str, tuple[str, str | None]] = {}

    def follow(self, seconds: float) -> Iterator[Followed]:
        """Call `update` for ever, with a pause between calls."""
        while True:
            yield from self.update()
            time.sleep(seconds)

    def update(self) -> list[Followed]:
        """Send the index of each branch that has moved, or whose index Redis no longer has. A failure is logged."""
        sent = []
        for repo in self._roots:
            try:
                if followed := self._update(repo):
                    sent.append(followed)
            except (GitError, RedisError) as error:
                log.warning("%s keeps its last index for now: %s", repo, error)
        return sent

    def _fetch(self, repo: str) -> None:
        """Fetch the repository's branch. A failure is logged once, until it changes or ends."""
        try:
            fetch_upstream(self._roots[repo], self._branches[repo])
        except GitError as error:
            if self._fetch_errors.get(repo) != str(error):
                log.warning("%s could not be fetched: %s", repo, error)
            self._fetch_errors[repo] = str(error)
        else:
            self._fetch_errors.pop(repo, None)

    def _update(self, repo: str) -> Followed | None:
        root = self._roots[repo]
        branch = self._branches[repo]
        self._fetch(repo)
        commit = branch_tip(root, branch)
        if self._sent.get(repo) == (commit, self._indexes.version(repo)):
            return None
        parts = code_parts(self._catalog, repo, CommitTree(root, commit), self._encoder, self._settings)
        self._sent[repo] = commit, self._indexes.put(repo, parts)
        return Followed(repo, branch, commit)
