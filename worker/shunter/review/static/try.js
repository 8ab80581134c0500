// The Try tab: route a request, and say why it goes where it goes.

import { api } from "./api.js";
import { destination, explain } from "./decision.js";
import { el, fill, form, table } from "./dom.js";

export const title = "Try a request";

export function show(root) {
  const text = el("textarea", { rows: 3, dir: "auto", "aria-label": "Request", placeholder: "Type a request as a customer would", keydown: sendOnEnter });
  const subject = el("input", { dir: "auto" });
  const meta = el("input", { placeholder: '{"tier": "gold"}', autocapitalize: "off" });
  const repo = el("input", { autocapitalize: "off" });
  const turns = el("div.notes");
  const result = el("div", { "aria-live": "polite" });

  function typed() {
    const earlier = [...turns.children].map((turn) => {
      const [said, answered] = turn.querySelectorAll("input");
      return { text: said.value, reply: answered.value };
    });
    return { text: text.value, subject: subject.value, meta: meta.value, repo: repo.value, earlier: earlier.filter((turn) => turn.text.trim()) };
  }

  async function submit() {
    fill(result);
    const trial = typed();
    const reply = await api("try", trial);
    // The fields may have been edited meanwhile.
    if (JSON.stringify(typed()) === JSON.stringify(trial)) fill(result, outcome(reply));
  }

  function addTurn() {
    const field = (label) => el("label", label, el("input", { dir: "auto" }));
    turns.append(el("div.fields", field("The user said"), field("The agent answered")));
    turns.lastChild.querySelector("input").focus();
  }

  const fields = [
    turns,
    el("button.quiet", { type: "button", click: addTurn }, "+ Add an earlier turn"),
    text,
    el("div.fields", el("label", "Subject", subject), el("label", "Meta, as JSON", meta), el("label", "Repository", repo)),
    el("p.soft", "It is routed by the catalogue as it is now, published or not. No agent receives it."),
  ];
  fill(root, el("section.card", { input: () => fill(result) }, form(fields, "Route it", submit)), result);
  text.focus();
}

function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

function outcome({ decision, earlier, needed, tightened }) {
  const turn = (one) => [el("bdi", one.text), el("bdi", destination(one))];
  return el(
    "section.card.stack",
    el("h3", "Goes to"),
    el("p.destination", el("bdi", destination(decision)), decision.queue && el("code", decision.queue)),
    explain(decision, needed),
    tightened && el("p.soft", tightened),
    earlier.length > 0 && table(["Earlier turn", "Went to"], earlier.map(turn)),
  );
}
