// The frame of the page: its tabs, and the buttons that learn and publish.

import { overview, overviewEvents, refreshOverview } from "./api.js";
import { learn, publish } from "./changes.js";
import { el, fill, toast } from "./dom.js";
import * as label from "./label.js";
import * as plans from "./plans.js";
import * as traffic from "./traffic.js";
import * as trial from "./try.js";

// A tab is a module with a `title` and `show(root, signal)`. The signal aborts when another tab is opened.
const TABS = { label, traffic, plans, try: trial };
const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
let leaving = new AbortController();

async function showTab() {
  const current = Object.keys(TABS).find((name) => `#${name}` === location.hash) ?? "label";
  const link = ([name, tab]) => el("a", { href: `#${name}`, "aria-current": name === current && "page" }, tab.title);
  fill(byId("tabs"), Object.entries(TABS).map(link));
  leaving.abort();
  leaving = new AbortController();
  const root = el("div.stack");
  fill(byId("tab"), root);
  try {
    await TABS[current].show(root, leaving.signal);
  } catch (error) {
    fill(root, el("p.card.remark.over", error.message));
  }
}

overviewEvents.addEventListener("change", () => {
  fill(byId("name"), overview.name);
  fill(byId("unlearned"), overview.unlearned || null);
});
byId("learn").addEventListener("click", learn);
byId("publish").addEventListener("click", publish);
await refreshOverview().catch((error) => toast(error.message, "over"));
addEventListener("hashchange", showTab);
showTab();
// A failed poll is not shown, since the next answer will say if the server is away.
setInterval(() => document.hidden || refreshOverview().catch(() => {}), POLL_MS);
