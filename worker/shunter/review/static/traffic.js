// The Live traffic tab: where requests go, and what the audit says about it.

import { bar, budget, counted, el, percent, prose, table, tile } from "./dom.js";
import { showFresh } from "./fresh.js";
import { historyLink } from "./history.js";

export const title = "Live traffic";

const POLL_MS = 5000;
const TONES = { certified: "within", over_budget: "over" };
const range = (share) => `${percent(share.low, 1)} to ${percent(share.high, 1)}`;
const figure = (share) => (share?.total ? [percent(share.rate), el("small", ` of ${share.total}`)] : "–");

export function show(root, signal) {
  showFresh(root, signal, "traffic", draw, POLL_MS);
}

function draw({ total, scenes, audit, audited: liveScenes }) {
  const { live } = audit;
  const link = (name, text) => el("a", { href: historyLink(name === null ? { layer: "fallback" } : { scene: name }) }, text);
  const audited = new Map(liveScenes.map((scene) => [scene.name, scene]));
  const row = ([name, count]) => [
    link(name, el("bdi", name ?? "fallback queue")),
    el("div.share", bar(count / total, name === null ? "muted" : "accent"), percent(count / total)),
    link(name, count.toLocaleString("en")),
    figure(audited.get(name)?.error),
    figure(audited.get(name)?.coverage),
  ];
  const week = (one) => [one.name, one.labelled, ...[one.error, one.coverage].map((share) => [percent(share.rate, 1), el("small", ` ${range(share)}`)])];
  return [
    el(
      "section.card.stack",
      el("h2", "The live router"),
      live &&
        el(
          "div.tiles",
          tile("Error", percent(live.error.rate, 1), range(live.error)),
          tile("Budget", budget(live.max_error), "of routes may be wrong"),
          tile("Coverage", percent(live.coverage.rate, 1), range(live.coverage)),
          tile("Audited", live.labelled.toLocaleString("en"), "random requests"),
        ),
      el(`p.remark.${TONES[audit.status] ?? "open"}`, prose(audit.verdict)),
    ),
    el(
      "section.card.stack.traffic",
      el("h2", "Traffic by scene"),
      el("p.soft", total ? `About ${counted(total, "request")} in the days that the sample covers. One with several parts counts for each of their scenes. Error and coverage are those of the live router, from your labels.` : "No request has been routed yet."),
      total > 0 && table(["Scene", "Share", "Requests", "Error", "Coverage"], scenes.map(row)),
    ),
    audit.weeks.length > 0 && el("section.card.stack", el("h2", "By week"), table(["Week of", "Labels", "Error", "Coverage"], audit.weeks.map(week))),
  ];
}
