"""The report: one HTML page that needs no other file and runs no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from shunter.evaluation import summary
from shunter.evaluation.charts import coverage_curve, reliability
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import Figures
from shunter.text import printable

# Tops of the error axis that divide into four round steps.
_AXIS_TOPS = (0.04, 0.08, 0.12, 0.16, 0.2, 0.4, 0.6, 0.8, 1.0)


def render(evaluation: EvaluationSet, figures: Figures) -> str:
    pages = Environment(
        loader=PackageLoader("shunter.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        percent=summary.percent,
        budget=summary.budget,
        scene_or=summary.scene_or,
        printable=printable,
        number="{:,}".format,
    )
    curve = coverage_curve(evaluation)
    worst = max(2.5 * figures.max_error, 1.25 * (figures.error_rate or 0))
    return pages.get_template("report.html").render(
        name=evaluation.catalog.folder.resolve().name,
        figures=figures,
        heading=summary.heading(figures),
        headlines=summary.headlines(figures),
        budget_statuses=[summary.budget_status(figures), *summary.scene_budget_statuses(figures)],
        error_sources=summary.error_sources(figures),
        caveats=[*filter(None, [evaluation.gate.warning]), *summary.caveats(evaluation, figures)],
        curve=curve,
        error_top=next((top for top in _AXIS_TOPS if top >= worst), 1.0),
        reliability=reliability(evaluation),
    )
