"""The audit: which sampled decisions to label next, storing their labels, and the report."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from threading import Lock

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from redis import Redis

from shunter.catalog.model import CODE_SCENE, Catalog
from shunter.errors import BundleError, ShunterError
from shunter.evaluation.summary import budget, percent
from shunter.labels.store import LabelStore
from shunter.learning.audit_figures import AuditReport, audit_report, summarise
from shunter.settings import Settings
from shunter.text import printable, quoted
from shunter.transport.audit_labels import AuditLabels, AuditRecord
from shunter.transport.audit_sample import AuditSample, SampledDecision
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys


class Audit:
    """The audit of one deployment. It reads only the uniform sample: chosen rows and feedback would bias it."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.sample = AuditSample(redis, settings)
        keys = Keys(settings.prefix, settings.catalog_name)
        self._labels = AuditLabels(redis, keys)
        self._registry = BundleRegistry(redis, keys)
        self._sending = Lock()

    def live_catalog(self) -> Catalog:
        """Return the catalogue of the published bundle. Raise `BundleError` if there is none."""
        if not (version := self._registry.current()):
            raise BundleError("no bundle is published; run `shunter publish --catalog DIR`")
        return self._registry.catalog(version)

    def unlabelled(self, scenes: Collection[str] | None = None, skipped_too: bool = False) -> Iterator[SampledDecision]:
        """Yield the decisions to label, in the order to label them: the live bundle's, then earlier bundles'.

        A conversation gives one of its turns, since its turns are not independent of each other. `scenes` are the
        answers on offer. A bundle that has another scene is left out, as no answer could show that it routed rightly.
        """
        live = self._registry.current()
        done = ["labelled"] if skipped_too else ["labelled", "skipped"]
        for bundle in sorted(self.sample.bundles(), key=lambda bundle: bundle != live):
            catalog = self._catalog_of(bundle)
            if scenes is not None and catalog and not set(catalog.by_name).issubset(scenes):
                continue
            units = {record.unit for record in self._labels.records(bundle) if record.state in done}
            for decision in self.sample.read(bundle):
                unit = AuditRecord.of(decision).unit
                if unit not in units:
                    units.add(unit)
                    yield decision

    def records(self) -> list[AuditRecord]:
        """Return every record, the most recently served bundle's first."""
        return [record for bundle in self._labels.bundles() for record in self._labels.records(bundle)]

    def save(self, records: Iterable[AuditRecord]) -> None:
        """Store records in place of any with the same id, and update the figures that workers report."""
        by_bundle = defaultdict(list)
        for record in records:
            by_bundle[record.bundle].append(record)
        for bundle, own in by_bundle.items():
            catalog = self._catalog_of(bundle)
            budgets = catalog.scene_budgets if catalog else {}
            self._labels.save(bundle, [_with_scene_budgets(record, budgets) for record in own], summarise)

    def send(self, store: LabelStore) -> None:
        """Save the page's answers that have not reached Redis yet."""
        with self._sending:
            records = store.unsent()
            self.save(records)
            store.mark_sent(records)

    def report(self, bundle: str | None = None) -> AuditReport:
        """Return the figures from the labels of all bundles, or of the one named."""
        records = [record for record in self.records() if bundle in (None, record.bundle)]
        live = self._registry.current()
        if bundle not in (None, live) and not records:
            raise ShunterError(
                f"bundle {quoted(bundle or '')} has no audited decisions; `shunter audit` lists those that have"
            )
        units = {AuditRecord.of(decision).unit for decision in self.sample.read(bundle or live)}
        return audit_report(records, bundle or live, sampled=len(units))

    def _catalog_of(self, bundle: str) -> Catalog | None:
        """Return a bundle's catalogue, or None if Redis no longer keeps the bundle."""
        if bundle not in (self._registry.current(), *self._registry.earlier()):
            return None
        return self._registry.catalog(bundle)


def _with_scene_budgets(record: AuditRecord, budgets: dict[str, float]) -> AuditRecord:
    return replace(record, scene_budgets={scene: budgets[scene] for scene in record.scenes if scene in budgets})


def answered(record: AuditRecord, label: Iterable[str] | None) -> AuditRecord:
    """Return the record with a person's answer: the scenes that own the request, or None if they skipped it."""
    if label is None:
        return replace(record, state="skipped", label=())
    return replace(record, state="labelled", label=tuple(label))


def render_audit(report: AuditReport) -> str:
    """Return the report as one HTML page that needs no other file and runs no script, in the style of `eval`'s."""
    loader = ChoiceLoader([PackageLoader("shunter.learning"), PackageLoader("shunter.evaluation")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(percent=percent, budget=budget, printable=printable, number="{:,}".format)
    return pages.get_template("audit.html").render(report=report)


def _sample_of(examples: Sequence[str]) -> str:
    return ", ".join(f"“{printable(example, 60)}”" for example in examples[:3])


def label_choices(catalog: Catalog) -> dict[str, str]:
    """Return the description of every scene that a decision can name. One without any gets its first examples."""
    code = {CODE_SCENE: "A change to, or a question about, a repository."} if catalog.config.repos else {}
    return code | {scene.name: scene.description or _sample_of(scene.examples) for scene in catalog.scenes}
