"""Writes the Grafana dashboard. From the repository root: `python -m deploy.grafana.dashboard`."""

import re
from pathlib import Path
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import (
    DataSourceRef,
    SortOrder,
    StackingMode,
    TooltipDisplayMode,
    VisibilityMode,
)
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableRefresh

from deploy.grafana.panels import ROWS, Chart

OUTPUT = Path(__file__).parent / "dashboards" / "shunter.json"

_SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
_GRID_WIDTH = 24
_CHARTS_ACROSS = 3


def render() -> str:
    board = (
        dashboard.Dashboard("Shunter")
        .uid("shunter")
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(
            dashboard.QueryVariable("job")
            .label("Router")
            .datasource(_SOURCE)
            .query("label_values(shunter_ready, job)")
            .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        )
    )
    for title, charts in ROWS.items():
        board.with_row(dashboard.Row(title))
        for start in range(0, len(charts), _CHARTS_ACROSS):
            line = charts[start : start + _CHARTS_ACROSS]
            for chart in line:
                board.with_panel(_panel(chart).span(_GRID_WIDTH // len(line)))
    built = board.build()
    for number, panel in enumerate(built.panels or (), 1):
        panel.id_val = number
    return JSONEncoder(indent=2, sort_keys=True).encode(built) + "\n"


def _panel(chart: Chart) -> timeseries.Panel:
    panel = (
        timeseries.Panel()
        .title(chart.title)
        .description(chart.description)
        .datasource(_SOURCE)
        .unit(chart.unit)
        .height(8)
        .axis_soft_min(0)
        .show_points(VisibilityMode.NEVER)
        .legend(common.VizLegendOptions().show_legend(True))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING))
    )
    for name, (legend, query) in zip(ascii_uppercase, chart.queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(name).expr(_for_job(query)).legend_format(legend).range())
    return (
        panel.stacking(common.StackingConfig().mode(StackingMode.NORMAL)).fill_opacity(30) if chart.stacked else panel
    )


def _for_job(query: str) -> str:
    """Narrow every series to the chosen job, so that several routers can share a Prometheus."""

    def narrowed(selector: re.Match[str]) -> str:
        matchers = filter(None, ['job="$job"', selector["matchers"]])
        return f"{selector['name']}{{{', '.join(matchers)}}}"

    return re.sub(r"(?P<name>shunter_\w+)(\{(?P<matchers>[^}]*)\})?", narrowed, query)


if __name__ == "__main__":
    OUTPUT.write_text(render())
