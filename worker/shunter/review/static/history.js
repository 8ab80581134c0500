// The History tab: find requests, and see why each went where it went. The search is in the address, so it can be shared.

import { destination, explain } from "./decision.js";
import { counted, el, fill, form, sentence, when } from "./dom.js";
import { showFresh } from "./fresh.js";

export const title = "History";

// Each filter's label, and an example of its value.
const FILTERS = {
  text: ["Words", ""],
  id: ["Request's id", ""],
  scene: ["Scene", ""],
  since: ["Since", "2h or a date"],
  conversation: ["Conversation", ""],
  meta: ["Meta", "customer.id=42"],
  reason: ["Reason", "low_confidence"],
  layer: ["Layer", "fallback"],
  queue: ["Queue", ""],
  status: ["Plan ended as", "failed"],
  until: ["Until", "1h"],
};
const ALWAYS_SHOWN = 4;

export const historyLink = (filters) => `#history?${new URLSearchParams(filters)}`;

export function show(root, signal, given) {
  const names = Object.keys(FILTERS);
  const inputs = names.map((name) => el("input", { name, value: given.get(name), placeholder: FILTERS[name][1], dir: "auto", autocapitalize: "off" }));
  const fields = inputs.map((input) => el("label", FILTERS[input.name][0], input));
  const more = el("details", { open: names.slice(ALWAYS_SHOWN).some((name) => given.has(name)) }, el("summary", "More filters"), el("div.fields", fields.slice(ALWAYS_SHOWN)));
  const results = el("div.stack");
  const reload = showFresh(results, signal, `history?${given}`, draw);

  function search() {
    const link = historyLink(inputs.filter((input) => input.value.trim()).map((input) => [input.name, input.value]));
    if (link === location.hash) return reload();
    location.hash = link;
  }
  fill(root, el("section.card", form([el("div.fields", fields.slice(0, ALWAYS_SHOWN)), more], "Search", search)), results);
}

function draw({ records, more, oldest }) {
  const reach = oldest ? `History goes back to ${when(oldest)}.` : "History is empty.";
  if (!records.length) return el("p.card.empty", `Nothing matches. ${reach}`);
  const requests = byRequest(records);
  const count = more ? `The newest ${counted(requests.length, "request")}; narrow the search to see others.` : `${counted(requests.length, "request")}.`;
  return el("section.card.stack", el("p.soft", `${count} ${reach}`), el("ul.rows", requests.toReversed().map(row)));
}

/** Return each request's records together. An id that was used again starts a new request. */
function byRequest(records) {
  const requests = [];
  const latest = new Map();
  for (const record of records) {
    if (record.event === "decided" || !latest.has(record.id)) {
      requests.push([]);
      latest.set(record.id, requests.at(-1));
    }
    latest.get(record.id).push(record);
  }
  return requests;
}

/** Return a record with the shape of a decision. */
function asDecision(record) {
  const { steps, topology, question } = record;
  return { ...record, plan: { steps }, topology: topology && { name: topology }, question: question && { text: question } };
}

function row(records) {
  const [first] = records;
  const later = records.filter((record) => record.event !== "decided");
  const facts = [
    ["Id", el("a", { href: historyLink({ id: first.id }) }, first.id)],
    ["Conversation", first.conversation && el("a", { href: historyLink({ conversation: first.conversation }) }, first.conversation)],
    ["Clarifies", first.clarifies && el("a", { href: historyLink({ id: first.clarifies }) }, first.clarifies)],
    ["Meta", first.meta && el("code", JSON.stringify(first.meta))],
    ["Version", el("code", first.catalog)],
    ["Trace", first.traceparent && el("code", first.traceparent.split("-")[1])],
  ];
  const summary = el(
    "summary",
    el("span.text", first.text || el("span.soft", first.id)),
    el(`b.${first.layer === "fallback" ? "open" : "accent"}`, el("bdi", destination(asDecision(first)))),
    el("span.soft", when(first.time)),
    later.map(event),
  );
  const details = el("dl", facts.filter(([, value]) => value).map(([name, value]) => [el("dt", name), el("dd", value)]));
  return el("li", el("details.record", summary, el("div.stack", explain(asDecision(first)), details)));
}

function event(record) {
  if (record.event === "rerouted") {
    const from = record.rerouted_from.at(-1) ?? "the fallback queue";
    return el("small", `${record.step ? `Step ${record.step} was` : "It was"} rerouted from ${from} to ${destination(asDecision(record))}.`);
  }
  const ending = `Its plan ended as ${record.status}, after ${counted(record.tokens ?? 0, "token")}.`;
  return el(["failed", "halted"].includes(record.status) ? "small.problem" : "small", ending, record.cause && ` ${sentence(record.cause)}`);
}
