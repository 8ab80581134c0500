// The Try tab: route a request, and say why it goes where it goes.

import { api } from "./api.js";
import { bar, el, fill, form, percent, sentence, table } from "./dom.js";

export const title = "Try a request";

const LAYERS = {
  exact: "It is one of the scene's examples, or matches one of its patterns.",
  fuzzy: "It is enough like the scene's requests.",
  keyword: "Its keywords point to this scene.",
  llm: "The router was unsure, and the LLM chose among the closest scenes.",
  composite: "It asks for several things, so each part is routed on its own.",
};
const REASONS = {
  low_confidence: "No scene is likely enough, and a wrong route costs more than none.",
  ambiguous: "Two scenes are too close to tell apart.",
  llm_none: "The LLM found that none of the closest scenes fits.",
  auto_reply: "It is an automatic reply.",
  bounce: "It is a notice that a mail was not delivered.",
  declined: "It declines the action that it mentions.",
};

export function show(root) {
  const input = el("textarea", { rows: 3, required: true, dir: "auto", "aria-label": "Request", placeholder: "Type a request as a customer would", keydown: sendOnEnter });
  const result = el("div", { "aria-live": "polite" });
  const note = el("p.soft", "It is routed by the catalogue as it is now, published or not. No agent receives it.");
  const submit = async () => fill(result, explain(await api("try", { text: input.value })));
  fill(root, el("section.card", form([input, note], "Route it", submit)), result);
  input.focus();
}

function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

function explain({ decision, needed }) {
  const { scene, layer, reason, detail, confidence, candidates, plan } = decision;
  const steps = layer === "composite" ? plan.steps : [];
  const name = (one) => one.scene ?? "the fallback queue";
  const why = (layer === "fallback" ? REASONS[reason] : LAYERS[layer]) ?? `Decided by the layer ${layer}${reason ? `: ${reason}` : ""}.`;
  const candidate = (one) => [el("bdi", one.scene), el("div.share", bar(Math.max(one.confidence / candidates[0].confidence, 0) || 0), one.confidence.toFixed(2)), el("bdi", one.nearest ?? "")];
  return el(
    "section.card.stack",
    el("h3", "Goes to"),
    el("p.destination", el("bdi", steps.length ? steps.map(name).join(" + ") : name(decision)), decision.queue && el("code", decision.queue)),
    el(
      `div.remark.${scene || steps.length ? "within" : "open"}`,
      el("p", why),
      detail && el("p.soft", { dir: "auto" }, sentence(detail)),
      layer === "fuzzy" && confidence != null && el("p.soft", `The router is ${percent(confidence)} sure, and routes from ${percent(needed)} up.`),
    ),
    steps.length > 0 && table(["Part", "Goes to"], steps.map((step) => [el("bdi", step.text), name(step)])),
    !steps.length && candidates.length > 0 && table(["Closest scenes", "Raw score", "Most similar example"], candidates.map(candidate)),
  );
}
