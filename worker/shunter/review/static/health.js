// The Health tab: what `shunter status` says, the live version against the folder, and the dead letters.

import { api, overview } from "./api.js";
import { age, confirmButton, counted, dialog, el, fill, prose, sentence, table, toast, when } from "./dom.js";
import { showFresh } from "./fresh.js";
import { historyLink } from "./history.js";

export const title = "Health";

const POLL_MS = 2000;
const NO_WORKER = "No worker is running, so nothing happens until one starts.";
// Facts that are in neither of these two lists are shown with the live router.
const QUEUES = ["Agents' queues", "Failed"];
// The tiles whose figures are those of all catalogues together.
const SHARED = ["Backlog", "Running plans", "Dead letters"];
// What to say where the status has no such fact.
const ABSENT = {
  Gate: "It has not been tightened.",
  Learning: "`shunter learn --follow` has not run lately, so the router learns only when you press Learn.",
};
// What a click on each tile leads to.
const TILES = {
  "Fallback rate": () => ({ href: historyLink({ layer: "fallback" }) }),
  "Live error": () => ({ href: "#traffic" }),
  Backlog: () => inPlace(() => showRequests("Waiting longest", "backlog", "No request of this catalogue is at the head of the backlog.")),
  "Running plans": () => ({ href: "#plans" }),
  "Dead letters": () => inPlace(() => document.getElementById("dead").scrollIntoView()),
};

function inPlace(run) {
  const click = (event) => {
    event.preventDefault();
    run();
  };
  return { href: "#health", click };
}

export function show(root, signal) {
  let folder;
  const reload = showFresh(root, signal, "health", (health) => draw(health, folder, reload), POLL_MS);

  async function readFolder() {
    const found = await api("folder").catch((error) => ({ problem: error.message }));
    if (signal.aborted) return;
    const changed = JSON.stringify(found) !== JSON.stringify(folder);
    folder = found;
    if (changed) reload();
    setTimeout(readFolder, POLL_MS);
  }
  readFolder();
}

function draw(health, folder, reload) {
  const facts = health.facts.filter((fact) => fact.name !== "Bundle");
  const tiles = facts.filter((fact) => TILES[fact.name]);
  const queues = facts.filter((fact) => QUEUES.includes(fact.name));
  const others = facts.filter((fact) => !tiles.includes(fact) && !queues.includes(fact));
  const absent = Object.keys(ABSENT).filter((name) => !facts.some((fact) => fact.name === name));
  others.push(...absent.map((name) => ({ name, value: ABSENT[name], details: [] })));
  return [
    el("section.card.stack", { "aria-label": "Status" }, warnings(health.warnings), el("div.tiles", tiles.map((fact) => tile(fact, health.shared)), redis(health.memory))),
    el("div.halves", router(health, folder, others, reload), el("section.card.stack", queues.map((fact) => list(fact, reload)))),
    deadLetters(health, reload),
  ];
}

function warnings(texts) {
  // Whoever reads this has run that command.
  const here = (text) => text.replace("with `shunter review --web`", "on the Label tab");
  return el("div.notes", texts.map((text) => el("p.remark.open", prose(sentence(here(text))))));
}

function tile({ name, value }, shared) {
  const [, figure, rest] = value.match(/^([\d,.]*\d%?)?,? ?(.*)$/s);
  const scope = shared && SHARED.includes(name) && el("p.soft", "in all catalogues");
  return el("a.tile", TILES[name](), el("h3", name), el("b", figure ?? "–"), el("p.soft", rest), scope);
}

function redis({ used, limit }) {
  const megabytes = (bytes) => `${Math.round(bytes / 1e6).toLocaleString("en")} MB`;
  return el("div.tile", el("h3", "Redis"), el("b", megabytes(used)), el("p.soft", limit ? `of ${megabytes(limit)}` : "no limit"));
}

function list({ name, value, details }, reload) {
  const row = ([part, text]) => {
    if (name === "Agents' queues") return [part, el("a", { href: historyLink({ queue: part }) }, text)];
    if (name !== "Failed") return [part, text];
    const queue = part.replace(/:failed$/, "");
    const show = () => showRequests(`Failed on ${queue}`, `failed?${new URLSearchParams({ queue })}`, "None of them is this catalogue's.");
    return [part, [el("a", inPlace(show), text), replayQueue(queue, reload)]];
  };
  const rows = details.map(row).map(([part, text]) => el("p.parts", el("bdi", part), el("span", text)));
  return el("div.notes", el("div.parts", el("h2", name), el("span", prose(value))), rows);
}

function router({ bundle, live_since: since, earlier_bundles: earlier }, folder, facts, reload) {
  const rollBack = async () => {
    const { workers } = await api("rollback", { bundle });
    toast(`Rolled back. ${workers ? "The workers switch within seconds." : NO_WORKER}`, workers ? "" : "open");
    await reload();
  };
  const effect = el("p", "Every worker will switch to the version that was live before this one. The folder stays as it is.");
  return el(
    "section.card.stack",
    { "aria-label": "The live router" },
    el("div.spread", el("h2", "The live router"), earlier > 0 && confirmButton("Roll back", bundle, "Roll back", effect, rollBack)),
    el("p", bundle ? ["Version ", el("code", bundle), since && ` has been live since ${when(since)}.`] : "Nothing is published yet."),
    comparison(bundle, folder),
    overview?.unlearned > 0 && el("p", el("a", { href: "#label" }, counted(overview.unlearned, "label")), " not learned yet."),
    facts.map((fact) => list(fact, reload)),
  );
}

function comparison(bundle, folder) {
  if (!folder) return el("p.soft", "Comparing it with the folder.");
  if (folder.problem) return el("p.remark.over", "The folder cannot be published. ", prose(folder.problem));
  if (folder.bundle === bundle) return el("p.remark.within", "It is the catalogue as it is in the folder.");
  return el("p.remark.open", "The folder differs from what is live. Publish shows how.");
}

function deadLetters({ dead_letters: letters, now }, reload) {
  const button = (label, some) => {
    const effect = el("p", `${counted(some.length, "message")} will be tried again. One whose cause is not fixed comes back here.`);
    const entries = some.map((letter) => letter.entry);
    return confirmButton(label, entries.join(), "Replay", effect, () => replay(entries, reload));
  };
  const row = (letter) =>
    el(
      "li.spread",
      el("div", el("p.text", letter.text || "(no text)"), el("p.soft.text", el("b", letter.cause), ": ", prose(letter.error)), el("p.soft.text", `${letter.id} · ${age(now - letter.time)}`)),
      button("Replay", [letter]),
    );
  return el(
    "section.card.stack",
    { id: "dead", "aria-label": "Dead letters" },
    el("div.spread", el("h2", "Dead letters"), letters.length > 1 && button(`Replay these ${letters.length}`, letters)),
    letters.length ? el("ul.rows", letters.map(row)) : el("p.soft", "This catalogue has none among the newest."),
  );
}

/** Replay dead letters, and say what will become of them. */
export async function replay(entries, reload) {
  const { replayed, workers } = await api("replay", { entries });
  if (!replayed) toast("Someone else has replayed or deleted that already.", "open");
  else toast(`Put ${counted(replayed, "message")} back. ${workers ? "" : NO_WORKER}`, workers ? "" : "open");
  await reload();
}

function replayQueue(queue, reload) {
  const effect = el("p", "The messages that the agent of ", el("bdi", queue), " gave up on will be delivered to it again.");
  return confirmButton("Replay", queue, "Replay", effect, async () => {
    const { replayed } = await api("replay-queue", { queue });
    toast(`Put ${counted(replayed, "message")} back.`);
    await reload();
  });
}

/** Open a dialog that lists the requests at `path`, or says `none`. */
async function showRequests(title, path, none) {
  const body = dialog(title, () => null);
  try {
    const { requests, now } = await api(path);
    const row = (request) => [el("bdi.text", request.text), el("bdi", request.id), request.time && age(now - request.time)];
    fill(body, requests.length ? table(["Request", "Id", "Sent"], requests.map(row)) : el("p", none));
  } catch (error) {
    fill(body, el("p.problem", prose(error.message)));
  }
}
