"""The audit as one HTML page that needs no other file and runs no script."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from shunter.evaluation.summary import budget, percent
from shunter.learning.audit_figures import AuditReport
from shunter.text import printable


def render_audit(report: AuditReport) -> str:
    """Return the page, in the style of the report of `shunter eval`."""
    loader = ChoiceLoader([PackageLoader("shunter.learning"), PackageLoader("shunter.evaluation")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(percent=percent, budget=budget, printable=printable, number="{:,}".format)
    return pages.get_template("audit.html").render(report=report)
