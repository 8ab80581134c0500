// The Plans tab: the plans that have not ended, with buttons to approve and cancel them.

import { api } from "./api.js";
import { counted, dialog, el, fill, form, table, toast, waiting } from "./dom.js";

export const title = "Plans";

const POLL_MS = 2000;
const TEXT_SHOWN = 300;
const number = (amount) => amount.toLocaleString("en");
const age = (seconds) => (seconds < 120 ? `${Math.max(Math.round(seconds), 0)} s ago` : `${Math.round(seconds / 60)} min ago`);
const request = ({ text }) => el("p.text", text.length > TEXT_SHOWN ? `${text.slice(0, TEXT_SHOWN)}…` : text);

export async function show(root, signal) {
  let shown;
  async function load() {
    const { plans, more, now } = await api("plans");
    // Drawing again would move the keyboard's focus, so only the ages are updated while nothing else has changed.
    if (shown !== (shown = JSON.stringify([plans, more]))) fill(root, draw(plans, more, load));
    for (const node of root.querySelectorAll("[data-at]")) fill(node, ` ${age(now - node.dataset.at)}`);
  }
  fill(root, waiting("Reading the plans."));
  const poll = setInterval(() => document.hidden || load().catch(() => {}), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(poll));
  await load();
}

function draw(plans, more, reload) {
  if (!plans.length) return el("p.card.empty", "No plan is running.");
  // The server's order changes with every report.
  const awaits = (plan) => plan.status === "awaiting_approval";
  const sorted = plans.toSorted((a, b) => awaits(b) - awaits(a) || a.id.localeCompare(b.id));
  return [sorted.map((plan) => card(plan, awaits(plan), reload)), more && el("p.soft", `Only ${plans.length} plans are shown.`)];
}

function card(plan, awaitsApproval, reload) {
  const asked = counted(plan.committed.tokens, "token");
  const button = (selector, label, ...rest) => el(selector, { click: () => confirm(plan, reload, ...rest) }, label);
  return el(
    "section.card.stack",
    { "aria-label": `Plan ${plan.id}` },
    el("div", request(plan), el("p.soft.text", [plan.id, plan.topology, `${counted(plan.spent.tokens, "token")} spent`].filter(Boolean).join(" · "))),
    awaitsApproval && el("p.remark.open", `It waits for approval to spend up to ${asked}.`),
    table(["Step", "Status", "Tokens", "Latest"], plan.steps.map(row)),
    el(
      "div.buttons",
      button("button", "Cancel", "cancel", "Cancel the plan", "Queued steps are skipped, and running agents are told to stop. This cannot be undone."),
      awaitsApproval && button("button.primary", "Approve", "approve", "Approve the plan", `Its agents may then spend up to ${asked} in all.`),
    ),
  );
}

function row(step) {
  const reporting = step.status === "running" && step.progress;
  return [
    [step.id, el("small", ` ${step.queue}`)],
    [step.queued ? "queued" : step.status, step.attempt > 1 && el("small", ` attempt ${step.attempt}`)],
    [number(step.spent.tokens), el("small", ` of ${number(step.budget.tokens)}`)],
    [el("bdi.text", reporting || step.cause), reporting && el("small", { "data-at": step.progress_at })],
  ];
}

function confirm(plan, reload, command, action, effect) {
  dialog(`${action}?`, (close) =>
    form([request(plan), el("p.soft", effect)], action, async () => {
      await api(`plans/${command}`, { id: plan.id });
      close();
      toast(command === "cancel" ? "Cancelled." : "Approved.");
      await reload();
    }),
  );
}
