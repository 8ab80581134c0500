"""Deletes the selected requests from every store, and reports what was removed and what is out of reach."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from redis import Redis

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.compile.publishing import publish_catalog
from shunter.encoders.student import STUDENT_FILE, saved_record
from shunter.encoders.tuned import FOLDER as TUNED
from shunter.errors import ShunterError
from shunter.forgetting.in_bundles import BundlesWithVectors, published_catalogs, sweep_bundles
from shunter.forgetting.in_redis import FOUND_BY_ID, RedisSweep
from shunter.forgetting.on_disk import TRAINING_DATA, DiskSweep
from shunter.forgetting.selection import Selection
from shunter.settings import Settings
from shunter.text import counted, suggest
from shunter.transport.bundle_registry import BundleRegistry, catalog_names
from shunter.transport.connection import connect
from shunter.transport.keys import Keys

_ALWAYS_UNREACHABLE = (
    "What agents, their brokers and the LLM's provider have already received.",
    "Later requests that repeat the text in `earlier_turns`, unless it is named with --text or they are selected too.",
    "Redis's snapshots, append-only file and backups. Redis frees a deleted stream entry only with its whole block.",
    "Exported sheets and reports, your own row files, and the catalogue's history under version control.",
    "SHUNTER_HOME and copies of the catalogue on other machines: run the same command there.",
    "The memory of running processes, such as workers' caches and an open review page, until they restart.",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Erasure:
    """What `forget` did or, in a dry run, would do.

    Args:
        v: The version of the format.
        dry_run: Whether everything was left as it is.
        removed: The number of records removed from each store that had any.
        unreachable: Where the text may still be, with what to do about it.
        notes: What else follows from the removal.
    """

    v: Literal[1] = 1
    dry_run: bool
    removed: dict[str, int]
    unreachable: list[str]
    notes: list[str]


def forget(
    selection: Selection, settings: Settings, folder: Path | None = None, dry_run: bool = False, publish: bool = False
) -> Erasure:
    """Delete the selected requests from Redis, the catalogue and SHUNTER_HOME. It is safe to repeat.

    Args:
        selection: The requests.
        settings: The settings.
        folder: The catalogue's folder. Without it, no catalogue is searched.
        dry_run: Whether only to count.
        publish: Whether to publish the catalogue if it or the bundle in service had any of the requests.

    Raises:
        ShunterError: A file cannot be read or edited, or `publish` is given without a folder.
    """
    if publish and folder is None:
        raise ShunterError("--publish needs --catalog, the folder to publish")
    with connect(settings) as redis:
        registry = BundleRegistry(redis, Keys(settings.prefix, settings.catalog_name))
        names = catalog_names(redis, Keys(settings.prefix))
        sweep = partial(DiskSweep, folder, settings, selection)
        selection.published_names = names
        catalogs = [*published_catalogs(registry).values(), *([load_catalog(folder)] if folder else [])]
        selection.mask_with(catalogs)
        # A first pass only collects ids and texts, which lead to the records that have no origin.
        RedisSweep(redis, settings, selection, catalogs, delete=False).run()
        sources = sweep(delete=False).sources()
        with_vectors = BundlesWithVectors(redis, Keys(settings.prefix, settings.catalog_name), dry_run)
        with_vectors.add(published_catalogs(registry) if sources.found["learned rows"] else ())
        # What only texts lead to goes first, so that a run that is interrupted can be repeated.
        caches = sweep(not dry_run).caches(sources.found)
        disk = sweep(not dry_run).sources()
        stored = RedisSweep(redis, settings, selection, catalogs, not dry_run).run()
        unsearched = [] if settings.catalog_name else names
        stored.found += _forget_ids(redis, settings, selection.ids, unsearched, dry_run)

        def holds(version: str, catalog: Catalog) -> bool:
            examples = (row.text for row in catalog.model_copy(update={"learned": ()}).rows())
            # Bundles of the first release include the learned rows.
            has_text = any(map(disk.has_example, examples)) or any(map(selection.has_row, catalog.learned))
            return has_text or version in with_vectors.versions

        live = registry.current()
        in_service = live is not None and holds(live, registry.catalog(live))
        retrained = any(disk.found[store] for store in TRAINING_DATA)
        replaces = publish and (in_service or retrained)
        notes = list(_notes(disk, retrained, replaces))
        if folder and replaces and not dry_run and (published := publish_catalog(folder, settings)):
            live = published.version
            notes.append(f"Published bundle {live}.")
        bundles = sweep_bundles(registry, settings, holds, None if replaces and dry_run else live, not dry_run)
        if with_vectors.versions and bundles["earlier bundles"]:
            notes.append("Earlier bundles may hold a removed row's vector, so they go too, and rollback with them.")
        with_vectors.keep_only(None if replaces else live)
    unreachable = list(_unreachable(folder, settings, disk, stored.held, in_service and not replaces, retrained))
    if not catalogs:
        unreachable.insert(0, "Agents' queues, since no published catalogue names them: run this again with --catalog.")
    if unsearched:
        others = f"{counted(len(unsearched), 'named catalogue')}, where only Redis was searched, and only for ids"
        unreachable.insert(0, f"{others}: run this command again with --name.")
    if (name := settings.catalog_name) and name not in names:
        notes.insert(0, f"No catalogue is published as {name!r}; {suggest(name, names)}")
    removed = stored.found + disk.found + caches.found + bundles
    return Erasure(dry_run=dry_run, removed=dict(removed), unreachable=unreachable, notes=notes)


def _forget_ids(
    redis: Redis, settings: Settings, ids: Sequence[str], names: Sequence[str], dry_run: bool
) -> Counter[str]:
    """Delete requests from what Redis keeps for these catalogues. Unlike a conversation, an id is unique in a fleet."""
    found: Counter[str] = Counter()
    for name in names if ids else ():
        catalogs = list(published_catalogs(BundleRegistry(redis, Keys(settings.prefix, name))).values())
        selection = Selection(ids, catalog=name)
        selection.mask_with(catalogs)
        sweep = RedisSweep(redis, settings.for_catalog(name), selection, catalogs, not dry_run)
        # A dry run would count these again under each name.
        found.update(
            {store: count for store, count in sweep.run().found.items() if not (dry_run and store in FOUND_BY_ID)}
        )
    return found


def _notes(disk: DiskSweep, retrained: bool, replaces: bool) -> Iterator[str]:
    for path in disk.emptied:
        yield f"{path} has no example left, so its scene is switched off: the file is now {path.name}.off."
    if retrained:
        yield "The catalogue changed, so any calibration has lapsed: run `shunter calibrate`."
    if retrained and not replaces:
        yield "Workers still serve what was fitted on the removed rows: run `shunter publish`."


def _unreachable(
    folder: Path | None, settings: Settings, disk: DiskSweep, held: int, in_service: bool, retrained: bool
) -> Iterator[str]:
    if in_service:
        yield "The bundle in service, which has the text or its vector: run this again with --catalog and --publish."
    if folder is None:
        yield "The catalogue, which was not searched: run this command again with --catalog."
    if disk.alike:
        yield f"{counted(disk.alike, 'example')} with the same text but no known origin: remove that with --text."
    if disk.found["examples"]:
        yield "Other requests' decisions that quote a removed example as `nearest`, until they expire or are taken."
    if held:
        yield f"{counted(held, 'message')} that agents or workers are handling: run this again when they have finished."
    if folder and retrained and (folder / TUNED).exists():
        yield f"The weights in {folder / TUNED}, which may have been tuned on the text: run `shunter tune` again."
    if folder and (student := saved_record(folder)):
        yield (
            f"The weights in {folder / STUDENT_FILE}, which were trained at {student.trained_at} on "
            f"{student.trained_on}. They hold no text: run `shunter tune --student` again or delete the file, "
            "and publish."
        )
    if settings.chroma_url:
        yield "The Chroma server's own log and backups."
    yield from _ALWAYS_UNREACHABLE
