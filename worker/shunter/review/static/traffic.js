// The Live traffic tab: where requests go, and what the audit says about it.

import { api } from "./api.js";
import { bar, budget, counted, el, fill, percent, table, tile, waiting } from "./dom.js";

export const title = "Live traffic";

const POLL_MS = 10000;
const TONES = { certified: "within", over_budget: "over" };
const range = (share) => `${percent(share.low, 1)} to ${percent(share.high, 1)}`;
const figure = (share) => (share?.total ? [percent(share.rate), el("small", ` of ${share.total}`)] : "–");

export async function show(root, signal) {
  const load = async () => fill(root, draw(await api("traffic")));
  fill(root, waiting("Reading the sample."));
  const poll = setInterval(() => document.hidden || load().catch(() => {}), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(poll));
  await load();
}

function draw({ scenes, audit, audited: liveScenes }) {
  const { live } = audit;
  const total = scenes.reduce((sum, [, count]) => sum + count, 0);
  const audited = new Map(liveScenes.map((scene) => [scene.name, scene]));
  const row = ([name, count]) => [
    name === null ? el("span.soft", "fallback queue") : el("bdi", name),
    el("div.share", bar(count / scenes[0][1], name === null ? "muted" : "accent"), percent(count / total)),
    count.toLocaleString("en"),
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
      el(`p.remark.${TONES[audit.status] ?? "open"}`, audit.verdict),
    ),
    el(
      "section.card.stack.traffic",
      el("h2", "Traffic by scene"),
      el("p.soft", total ? `About ${counted(total, "request")} in the days that the sample covers. Error and coverage are those of the live router, from your labels.` : "No request has been routed yet."),
      total > 0 && table(["Scene", "Share", "Requests", "Error", "Coverage"], scenes.map(row)),
    ),
    audit.weeks.length > 0 && el("section.card.stack", el("h2", "By week"), table(["Week of", "Labels", "Error", "Coverage"], audit.weeks.map(week))),
  ];
}
