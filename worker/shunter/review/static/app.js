// The frame of the page: its tabs, and the buttons that learn and publish.

import { api, overview, overviewEvents, refreshOverview } from "./api.js";
import { learn, publish } from "./changes.js";
import { el, fill, prose } from "./dom.js";
import * as health from "./health.js";
import * as history from "./history.js";
import * as label from "./label.js";
import * as plans from "./plans.js";
import * as missing from "./proposals.js";
import * as traffic from "./traffic.js";
import * as trial from "./try.js";

// A tab is a module with a `title` and `show(root, signal, parameters)`. The signal aborts when another tab is opened.
const TABS = { health, label, missing, traffic, history, plans, try: trial };
const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
let leaving = new AbortController();

async function showTab() {
  const [, asked, query] = location.hash.match(/^#?([^?]*)(.*)$/);
  const current = Object.hasOwn(TABS, asked) ? asked : firstTab;
  const link = ([name, tab]) => el("a", { href: `#${name}`, "aria-current": name === current && "page" }, tab.title);
  fill(byId("tabs"), Object.entries(TABS).map(link));
  byId("tabs").querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
  leaving.abort();
  leaving = new AbortController();
  const root = el("div.stack");
  fill(byId("tab"), root);
  try {
    await TABS[current].show(root, leaving.signal, new URLSearchParams(query));
  } catch (error) {
    fill(root, el("p.card.remark.over", prose(error.message)));
  }
}

async function pollOverview() {
  try {
    await refreshOverview();
    fill(byId("away"));
  } catch (error) {
    fill(byId("away"), prose(error.message));
  }
}

overviewEvents.addEventListener("change", () => {
  fill(byId("name"), overview.name);
  fill(byId("unlearned"), overview.unlearned || null);
});
byId("learn").addEventListener("click", learn);
byId("publish").addEventListener("click", publish);
await pollOverview();
const page = await api("page").catch(() => ({}));
fill(byId("catalog"), page.catalog);
// A page that serves files of requests may have no Redis to report on.
const firstTab = page.live ? "health" : "label";
addEventListener("hashchange", showTab);
showTab();
setInterval(() => document.hidden || pollOverview(), POLL_MS);
