// The Plans tab: the plans that run, wait for approval or have failed, with buttons to approve, cancel and replay them.

import { api } from "./api.js";
import { age, confirmButton, counted, el, sentence, table, toast } from "./dom.js";
import { showFresh } from "./fresh.js";
import { replay } from "./health.js";
import { historyLink } from "./history.js";

export const title = "Plans";

const POLL_MS = 2000;
const TEXT_SHOWN = 300;
const number = (amount) => Math.ceil(amount).toLocaleString("en");
const shortened = (text) => (text.length > TEXT_SHOWN ? `${text.slice(0, TEXT_SHOWN)}…` : text);
const request = ({ subject, text }) => el("div", subject && el("p.subject", shortened(subject)), el("p.text", shortened(text)));
const awaits = (plan) => plan.status === "awaiting_approval";

export function show(root, signal) {
  showFresh(root, signal, "plans", draw, POLL_MS);
}

function draw({ plans, more, failed, workers, now }, reload) {
  // The server's order changes with every report.
  const sorted = plans.toSorted((a, b) => awaits(b) - awaits(a) || a.id.localeCompare(b.id));
  const ended = (status, index) => [index ? ", " : " ", el("a", { href: historyLink({ status }) }, status)];
  return [
    !workers && el("p.remark.over", "No worker is running, so no step is sent or timed out."),
    sorted.map((plan) => runningCard(plan, now, reload)),
    !plans.length && el("p.card.empty", "No plan is running."),
    more && el("p.soft", `Only ${plans.length} plans are shown.`),
    failed.length > 0 && el("h2", "Failed or halted"),
    failed.map(([entry, plan]) => failedCard(entry, plan, now, reload)),
    el("p.soft", "History has the plans that ended:", ["done", "failed", "halted", "cancelled"].map(ended)),
  ];
}

function card(plan, now, remark, buttons) {
  const facts = [plan.topology, `${counted(plan.spent.tokens, "token")} spent`].filter(Boolean);
  return el(
    "section.card.stack",
    { "aria-label": `Plan ${plan.id}` },
    el("div", request(plan), el("p.soft.text", el("a", { href: historyLink({ id: plan.id }) }, plan.id), ` · ${facts.join(" · ")}`)),
    remark,
    table(["Step", "Status", "Tokens", "Latest"], plan.steps.map((step) => row(step, now))),
    el("div.buttons", buttons),
  );
}

function runningCard(plan, now, reload) {
  const cancel = async () => {
    await api("plans/cancel", { id: plan.id });
    toast("Cancelled.");
    await reload();
  };
  const approve = async () => {
    // The server refuses if the plan has come to ask for more than the dialog says.
    const { workers } = await api("plans/approve", { id: plan.id, budget: plan.committed });
    toast(workers ? "Approved." : "Approved, but no worker is running, so its steps wait until one starts.", workers ? "" : "open");
    await reload();
  };
  const asked = [...new Set(["tokens", ...Object.keys(plan.above)])].map((name) => `${number(plan.committed[name])} ${name}`).join(" and ");
  const limits = Object.entries(plan.above).map(([name, limit]) => `${number(limit)} ${name}`).join(" and ");
  const cancelling = [request(plan), el("p.soft", "Queued steps are skipped, and running agents are told to stop. This cannot be undone.")];
  const approving = [request(plan), el("p", `Its agents may then spend up to ${asked} in all.`)];
  return card(plan, now, awaits(plan) && el("p.remark.open", `It waits for approval to spend up to ${asked}. ${limits && `The limit is ${limits}.`}`), [
    confirmButton("Cancel", plan.id, "Cancel the plan", cancelling, cancel),
    awaits(plan) && confirmButton("Approve", JSON.stringify([plan.id, plan.committed]), "Approve the plan", approving, approve, "primary"),
  ]);
}

function failedCard(entry, plan, now, reload) {
  const effect = [request(plan), el("p.soft", "Steps that were done stay done. The others are sent again, with a full budget.")];
  const remark = el("p.remark.over.text", el("b", plan.status === "halted" ? "Halted. " : "Failed. "), plan.cause && sentence(plan.cause));
  return card(plan, now, remark, confirmButton("Replay", entry, "Replay the plan", effect, () => replay([entry], reload)));
}

function row(step, now) {
  const reporting = step.status === "running" && step.progress;
  return [
    [step.id, el("small", ` ${step.queue}`)],
    [step.queued ? "queued" : step.status, step.attempt > 1 && el("small", ` attempt ${step.attempt}`)],
    [number(step.spent.tokens), el("small", ` of ${number(step.budget.tokens)}`)],
    [el("bdi.text", reporting || step.cause), reporting && el("span.soft", ` ${age(now - step.progress_at)}`)],
  ];
}
