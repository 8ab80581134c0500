"""Keeps a worker on the indexes that `shunter index --follow` publishes."""

import logging

from redis import Redis, RedisError

from shunter.bundle.parts import Bundle
from shunter.layers.topology import TopologyLayer
from shunter.router import Router
from shunter.serving.logs import log
from shunter.transport.followed_indexes import FollowedIndexes
from shunter.transport.keys import Keys


class IndexWatcher:
    """Swaps followed indexes into the router of one bundle. They are held in memory and never written to disk."""

    def __init__(self, redis: Redis, keys: Keys, bundle: Bundle, router: Router) -> None:
        self._indexes, self._bundle = FollowedIndexes(redis, keys), bundle
        self._chooser = next(layer.chooser for layer in router.layers if isinstance(layer, TopologyLayer))
        # The version that was last tried for each repository. None is the bundle's own index.
        self._tried: dict[str, str | None] = dict.fromkeys(router.catalog.config.repos)

    def poll(self) -> None:
        """Load each index that has changed, or go back to the bundle's if it is gone."""
        for repo, tried in self._tried.items():
            if (version := self._indexes.version(repo)) != tried:
                self._load(repo, version)
                self._tried[repo] = version

    def _load(self, repo: str, version: str | None) -> None:
        try:
            if parts := self._indexes.get(repo, version) if version else self._bundle.parts:
                log(logging.INFO, "index_loaded", repo=repo, commit=self._chooser.replace_index(repo, parts))
        except RedisError:
            raise
        except Exception as error:  # Whatever is wrong with the new index, the old one keeps serving.
            log(logging.ERROR, "index_refused", repo=repo, error=f"{type(error).__name__}: {error}")
