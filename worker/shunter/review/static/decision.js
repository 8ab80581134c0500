// Says where a decision sent a request, and why. A record of the history has only some of these fields.

import { bar, el, percent, sentence, table } from "./dom.js";

const LAYERS = {
  exact: "It is one of the scene's examples, or matches one of its patterns or rules.",
  fuzzy: "It is enough like the scene's requests.",
  context: "The conversation so far points to this scene.",
  keyword: "Its keywords point to this scene.",
  llm: "The router was unsure, and asked the LLM.",
  clarified: "The user was asked which of two scenes they meant, and chose this one.",
  composite: "It asks for several things, so each part is routed on its own.",
};
const REASONS = {
  low_confidence: "No scene is likely enough, and a wrong route costs more than none.",
  ambiguous: "Two scenes are too close to tell apart.",
  declined: "It declines the action that it mentions.",
  auto_reply: "It is an automatic reply.",
  bounce: "It is a notice that a mail was not delivered.",
  rule: "A rule keeps it from the scene that it is most like.",
  held: "Its conversation is held for the fallback queue.",
  llm_none: "The router was unsure, and asked the LLM.",
  llm_invalid: "The router was unsure, and the LLM's answer could not be used.",
  llm_unavailable: "The router was unsure, and the LLM did not answer.",
  encoder_unavailable: "The encoder did not answer.",
  deadline: "The router was unsure, and no time was left to ask the LLM.",
  over_budget: "No plan for it fits its budget.",
  not_mine: "The agents that had it refused it.",
};

const sceneOf = (one) => one.scene ?? "the fallback queue";

/** Return the names of the scenes that get the request. */
export function destination(decision) {
  if (decision.question) return "a question to the user";
  return decision.layer === "composite" ? decision.plan.steps.map(sceneOf).join(" + ") : sceneOf(decision);
}

/** Return the reasons for a decision. `needed` is the confidence that the gate asks for, if that is known. */
export function explain(decision, needed) {
  const { layer, reason, detail, confidence, candidates, plan } = decision;
  const why = (layer === "fallback" ? REASONS[reason] : LAYERS[layer]) ?? `Decided by the layer ${layer}${reason ? `: ${reason}` : ""}.`;
  const cutoff = layer === "fuzzy" && needed ? `, and routes from ${percent(needed)} up` : "";
  const steps = plan?.steps ?? [];
  return [
    el(
      `div.remark.${layer === "fallback" ? "open" : "within"}`,
      el("p", why),
      detail && el("p.soft", { dir: "auto" }, sentence(detail)),
      confidence != null && el("p.soft", `The router is ${percent(Math.min(confidence, 0.99))} sure${cutoff}.`),
    ),
    facts(decision),
    (steps.length > 1 || layer === "composite") && stepTable(steps, layer === "composite"),
    layer !== "composite" && candidates.length > 0 && candidateTable(candidates),
  ];
}

function facts({ read, declined, question, rule, llm, flags, topology }) {
  const named = [
    ["What was read", read && el("p.text", read)],
    ["Declined", declined?.length > 0 && declined.map((clause) => el("p.text", clause))],
    ["The user is asked", question && el("p.text", question.text)],
    ["Rule", rule],
    ["The LLM", llm && ["chose ", el("bdi", llm.scene ?? "no scene"), llm.sure === false && ", but was not sure"]],
    ["Flags", flags.join(", ")],
    ["Topology", topology && [el("b", topology.name), topology.why && ` ${topology.why}`]],
    [topology?.settled ? "Files" : "Likely files", topology?.files?.join(", ")],
  ];
  const rows = named.filter(([, value]) => value).map(([name, value]) => [el("dt", name), el("dd", value)]);
  return rows.length > 0 && el("dl", rows);
}

function stepTable(steps, areParts) {
  const numberOf = (id) => steps.findIndex((step) => step.id === id) + 1;
  const row = (step, index) => [
    index + 1,
    el("bdi", (areParts && step.text) || step.id),
    [el("bdi", sceneOf(step)), el("p.soft", REASONS[step.reason])],
    step.after.length ? `after ${step.after.map(numberOf).join(" and ")}` : "at once",
  ];
  return table(["Step", areParts ? "Part" : "Name", "Goes to", "Starts"], steps.map(row));
}

function candidateTable(candidates) {
  const quotes = candidates.some((one) => one.nearest);
  const row = (one) => [
    el("bdi", one.scene),
    el("div.share", bar(Math.max(one.confidence, 0)), one.confidence.toFixed(2)),
    ...(quotes ? [el("bdi", one.nearest ?? "")] : []),
  ];
  return table(["Closest scenes", "Score", ...(quotes ? ["Most similar example"] : [])], candidates.map(row));
}
