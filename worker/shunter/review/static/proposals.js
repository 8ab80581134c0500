// The Missing scenes tab: clusters of requests that no scene takes, each to accept as a scene or to reject.

import { api, refreshOverview } from "./api.js";
import { confirmButton, counted, el, fill, form, toast, waiting } from "./dom.js";

export const title = "Missing scenes";

const NONE = "Nothing to propose. A scene is proposed once several similar requests have found none.";

export async function show(root, signal) {
  fill(root, waiting("Grouping the requests that no scene takes."));
  const proposals = await api("proposals", undefined, signal);
  const remove = (node) => {
    node.remove();
    if (!root.children.length) fill(root, el("p.card.empty", NONE));
  };
  const cards = proposals.map((proposal) => card(proposal, remove));
  fill(root, cards.length ? cards.map(({ node }) => node) : el("p.card.empty", NONE));
  // One at a time, since a local LLM serves no more.
  for (const { suggest } of cards) if (!signal.aborted) await suggest();
}

function card({ id, size, requests, others, nearest }, remove) {
  let confirmedName;
  const name = el("input", { required: true, dir: "auto" });
  const description = el("input", { dir: "auto" });
  const hint = el("p.soft");
  const ticks = requests.map(() => el("input", { type: "checkbox", checked: true }));

  async function accept() {
    const left_out = ticks.flatMap((tick, place) => (tick.checked ? [] : [place]));
    const acceptance = { id, name: name.value, description: description.value, left_out, confirmed: confirmedName === name.value };
    const { scene } = await api("proposals/accept", acceptance).catch((error) => {
      if (error.status !== 409) throw error;
      confirmedName = name.value;
      throw new Error(`${error.message} Accept again to use this name.`);
    });
    toast(`Saved the examples of ${scene}. Publish serves them.`);
    remove(node);
    await refreshOverview();
  }

  async function reject() {
    await api("proposals/reject", { id });
    toast("Saved as out of scope.");
    remove(node);
  }

  async function suggest() {
    const naming = await api("proposals/name", { id }).catch((error) => ({ problem: error.message }));
    fill(hint, naming.problem);
    if (!naming.name || name.value || description.value) return;
    name.value = naming.name;
    description.value = naming.description;
    fill(hint, "The LLM suggested this name and description.");
  }

  const effect = el("p", "The router will learn that no scene owns these requests, and they will not be proposed again.");
  const fields = [
    el("div.notes", requests.map((text, place) => el("label.tick", ticks[place], el("span.text", { dir: "auto" }, text)))),
    others > 0 && el("p.soft", `And ${others} more like them, which teach the scene if you leave all of these ticked.`),
    el("label", "Name of a new scene, or of one that exists", name),
    el("label", "What a new scene handles", description),
    hint,
  ];
  const node = el(
    "section.card.stack",
    { "aria-label": "Proposed scene" },
    el("div.spread", el("h2", counted(size, "request")), confirmButton("Reject", id, "Reject", effect, reject)),
    el("p.soft", "The ticked ones become examples, which decisions may quote.", nearest && [" The nearest scene is ", el("bdi", nearest), "."]),
    form(fields, "Accept", accept),
  );
  return { node, suggest };
}
