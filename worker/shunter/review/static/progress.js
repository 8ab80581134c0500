// The panel beside the request: what learning the labels would give, and whether more are worth the time.

import { overview, overviewEvents } from "./api.js";
import { budget, counted, el, fill, percent, tile } from "./dom.js";

const WIDTH = 300, HEIGHT = 150, LEFT = 36, RIGHT = 8, TOP = 8, BOTTOM = 22;

export function progressPanel(signal) {
  const panel = el("aside.card.stack");
  overviewEvents.addEventListener("change", () => draw(panel), { signal });
  return draw(panel);
}

function draw(panel) {
  const { labelled, unlearned, unsent, estimate, max_error: maxError } = overview;
  const count = el("p.count", el("b", labelled.toLocaleString("en")), " labelled");
  const waiting = unsent > 0 && el("p.remark.open", `Redis cannot be used. ${counted(unsent, "answer")} will count for the audit when it is back.`);
  if (estimate?.coverage == null) {
    // A server that has just started again has the earlier figures, but no estimate yet.
    const until = !estimate && overview.progress.length ? "In a moment" : "After a few dozen labels";
    return fill(panel, count, waiting, el("p.soft", `${until}, this shows how much the router will get right once it has learned your labels.`));
  }
  const { advice } = estimate;
  return fill(
    panel,
    count,
    waiting,
    figureTiles(estimate),
    el("p.soft", `Expected on all your traffic${unlearned ? " after you press Learn" : ""}. The error budget is ${budget(maxError)}.`),
    chart(overview.progress.filter((point) => point.coverage != null), maxError),
    !overview.finished && el(`div.remark.${advice.worth_it ? "open" : "within"}`, el("b", advice.worth_it ? "Keep going" : "A good time to stop"), el("p.soft", advice.text)),
  );
}

/** Return an estimate's coverage, and its error with the range that it likely lies in. */
export function figureTiles({ coverage, error, error_interval: interval }) {
  const range = interval ? `likely ${percent(interval[0])} to ${percent(interval[1])}` : "nothing is routed";
  return el("div.tiles", tile("Coverage", percent(coverage), "routed rightly"), tile("Error", percent(error), range));
}

function chart(points, maxError) {
  if (points.length < 2) return null;
  const first = points[0].labels, last = points.at(-1).labels;
  const x = (labels) => LEFT + ((labels - first) / (last - first)) * (WIDTH - LEFT - RIGHT);
  const y = (share) => TOP + (1 - share) * (HEIGHT - TOP - BOTTOM);
  const level = (kind, share) => el(`line.${kind}`, { x1: LEFT, x2: WIDTH - RIGHT, y1: y(share), y2: y(share) });
  const series = (name) => [
    el(`path.${name}`, { d: `M${points.map((point) => `${x(point.labels)},${y(point[name] ?? 0)}`).join("L")}` }),
    el(`circle.${name}`, { cx: x(last), cy: y(points.at(-1)[name] ?? 0), r: 3.5 }),
  ];
  const plot = el(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Coverage and error by the number of labels" },
    [0, 0.5, 1].map((share) => [level("grid", share), el("text", { x: LEFT - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share))]),
    level("limit", maxError),
    series("coverage"),
    series("error"),
    el("text", { x: LEFT, y: HEIGHT - 4 }, first),
    el("text", { x: WIDTH - RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, `${last} labels`),
  );
  return el("div", plot, el("p.legend.soft", el("span.coverage", "Coverage"), el("span.error", "Error"), el("span.limit", "Budget")));
}
