// The Label tab: one request at a time, answered from the keyboard or by touch.

import { api, overview, refreshOverview } from "./api.js";
import { el, fill, toast, waiting } from "./dom.js";
import { progressPanel } from "./progress.js";
import { createScene, sceneButton, searchScenes } from "./scenes.js";

export const title = "Label";

const NUMBER_KEYS = 9;
const IDLE_MS = 5000;
// Input is ignored for this long after a request appears. Nobody reads one faster, and a double tap is over by then.
const UNSEEN_MS = 400;

export async function show(root, signal) {
  const card = el("section.card.task", waiting("Choosing the first requests. This can take a minute."));
  fill(root, el("div.columns", card, progressPanel(signal)));
  // `several` holds the scenes ticked so far for a request that asks for more than one thing.
  // `edits` holds the text or the subject, once it has been changed.
  let task, edits, editing, several, last, keys;
  let busy = false;

  /** Send something to the server, then show the next request. Keys are ignored meanwhile. */
  async function advance(send) {
    if (busy) return;
    busy = true;
    card.setAttribute("aria-busy", true);
    card.classList.add("sending");
    try {
      await send?.();
      task = await api("next", {});
      await refreshOverview();
      edits = {};
      editing = null;
      several = null;
      draw();
      if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
    } finally {
      card.classList.remove("sending");
      setTimeout(acceptInput, send ? UNSEEN_MS : 0);
    }
  }

  function acceptInput() {
    busy = false;
    card.removeAttribute("aria-busy");
  }

  const reporting = (promise) => promise.catch((error) => toast(error.message, "over"));

  function answer(scenes, more = {}) {
    return advance(async () => {
      const { saved } = await api("answer", { id: task.id, scenes, ...edits, ...more });
      if (!saved) last = "Someone else answered that one first, and their answer is kept";
      else last = scenes ? `Saved as ${scenes.join(" + ") || "no scene"}` : "Skipped";
    });
  }

  function choose(name) {
    if (!several) return reporting(answer([name]));
    if (!several.delete(name)) several.add(name);
    draw();
  }

  function undo() {
    const takeBack = async () => {
      await api("undo", {});
      last = "Undone";
    };
    return reporting(advance(takeBack));
  }

  function toggleEditing() {
    editing = !editing;
    draw();
    card.querySelector("textarea")?.focus();
  }

  function toggleSeveral() {
    several = several ? null : new Set();
    draw();
  }

  function action(key, text, run, kind = "quiet") {
    keys[key] = run;
    return el(`button.${kind}`, { click: run }, el("kbd", key.length > 1 ? key : key.toUpperCase()), text);
  }

  function request() {
    const { text, subject } = { ...task, ...edits };
    const edit = (name) => ({ dir: "auto", "aria-label": name, input: (event) => (edits[name] = event.target.value) });
    if (editing) {
      const saved = task.meta ? "Only this is saved, and the values below unless you change anything." : "Only this is saved.";
      const fields = [subject != null && el("input", { ...edit("subject"), value: subject }), el("textarea", { ...edit("text"), rows: 4 }, text)];
      return el("div.stack.request", fields, el("p.soft", `Take out names, addresses and card numbers. ${saved}`));
    }
    const title = subject && el("p.subject", { dir: "auto" }, subject);
    return el(`div.request${text.length > 240 ? ".long" : ""}`, title, el("p.text", { dir: "auto" }, text));
  }

  function metaValues() {
    const chip = ([name, value]) => el("span", el("bdi", name), el("b", el("bdi", typeof value === "string" ? value : JSON.stringify(value))));
    return task.meta && el("p.chips", Object.entries(task.meta).map(chip));
  }

  function nothingLeft() {
    const learn = overview.unlearned ? "Press Learn to train on your labels." : "";
    if (overview.finished) return el("div.empty", el("h2", "You have finished the file"), el("p.soft", `Every request in it is answered. ${learn}`));
    return el("div.empty", el("h2", "Nothing is left to label for now"), el("p.soft", `${learn} More appear here when there are any.`));
  }

  function choices() {
    const descriptions = new Map(overview.scenes);
    const likely = [...new Set([...task.likely, ...overview.new_scenes])].slice(0, NUMBER_KEYS);
    return [...new Set([...likely, ...(several ?? [])])].map((name, index) => {
      const key = index < NUMBER_KEYS && String(index + 1);
      if (key) keys[key] = () => choose(name);
      return sceneButton(name, descriptions.get(name), { click: () => choose(name), "aria-pressed": several && String(several.has(name)) }, key);
    });
  }

  function draw() {
    keys = {};
    const footer = el("div.spread.footer", el("p.soft", { "aria-live": "polite" }, last ?? "Every answer is saved at once."), action("u", "Undo", undo));
    if (!task) return fill(card, nothingLeft(), footer);
    const turn = ([speaker, text]) => el(`p.turn.${speaker}`, { dir: "auto", title: speaker }, text);
    const earlier = task.earlier.length > 0 && el("div.earlier", task.earlier.map(turn));
    const create = (name) => createScene(name, [...(several ?? [])], answer);
    const chooseNone = () => reporting(answer([]));
    fill(
      card,
      el("div.spread", el("h3", several ? "Tick every scene that it asks for" : "Which scene should get this request?"), action(editing ? "Escape" : "e", editing ? "Done" : "Edit", toggleEditing)),
      earlier,
      request(),
      metaValues(),
      el("div.choices", choices()),
      el(
        "div.actions",
        several
          ? action("Enter", "Save these", () => several.size && reporting(answer([...several])), "primary")
          : action("0", "No scene", chooseNone, "plain"),
        action("/", "All scenes", () => searchScenes({ choose, chooseNone, create }), "plain"),
        action("n", "New scene", () => create(""), "plain"),
        action("m", several ? "Just one" : "Several", toggleSeveral, "plain"),
        action("s", "Skip", () => reporting(answer(null)), "plain"),
      ),
      footer,
    );
    if (earlier) earlier.scrollTop = earlier.scrollHeight;
  }

  function onKey(event) {
    if (busy || event.repeat || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (event.target.matches("input, textarea") && event.key !== "Escape") return;
    // By position too, for keyboard layouts that type other letters or digits.
    const run = keys?.[event.key] ?? keys?.[event.key.toLowerCase()] ?? keys?.[event.code.replace(/^(Key|Digit)/, "").toLowerCase()];
    if (!run) return;
    event.preventDefault();
    run();
  }

  addEventListener("keydown", onKey, { signal });
  const idle = setInterval(() => task === null && !document.hidden && advance().catch(() => {}), IDLE_MS);
  signal.addEventListener("abort", () => clearInterval(idle));
  await advance();
}
