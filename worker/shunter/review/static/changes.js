// The Learn and Publish buttons. Each shows what will change, and does it only when that is confirmed.

import { api, overview, refreshOverview } from "./api.js";
import { change, counted, dialog, el, fill, form, percent, sentence, table, toast, waiting } from "./dom.js";
import { figureTiles } from "./progress.js";

const MOVES_SHOWN = 8;
// Figures from fewer labels would be noise.
const FEWEST_ROWS = 30;

async function previewThenConfirm(action, path, describe, done) {
  let close;
  const body = dialog(action, (closeDialog) => {
    close = closeDialog;
    return waiting("Working out what will change.");
  });
  try {
    const preview = await api(`${path}/preview`, {});
    const confirm = async () => {
      await api(path, { id: preview.id });
      close();
      toast(done, "within");
      await refreshOverview();
    };
    fill(body, preview.id === preview.live ? el("p", "The workers already have this catalogue. Press Learn first to add your labels.") : form(describe(preview), action, confirm));
  } catch (error) {
    fill(body, el("p.problem", error.message));
  }
}

export const learn = () => previewThenConfirm("Learn", "learn", describeLearning, "Learned. Press Publish to put it live.");
export const publish = () => previewThenConfirm("Publish", "publish", describePublishing, "Published. The workers switch within seconds.");

function describeLearning({ labels, new_scenes: newScenes, before, after, notes }) {
  const total = labels.reduce((sum, [, count]) => sum + count, 0);
  const newScene = ([name, examples]) => [
    el("p", "New scene ", el("b", el("bdi", name)), ". Other people may see these examples:"),
    el("ul", examples.map((text) => el("li", { dir: "auto" }, text))),
  ];
  return [
    el("p", `The catalogue will learn ${counted(total, "label")}. Nothing goes live until you publish.`),
    after.rows < FEWEST_ROWS
      ? el("p.remark.open", "That is too few to estimate the coverage and the error.")
      : figureTiles(before, after),
    after.rows >= FEWEST_ROWS && after.coverage < before.coverage && before.error <= overview.max_error &&
      el("p.remark.open", "On these labels the router already keeps to its budget, and learning would route less. You may want to label more first."),
    after.forecast && el("p", `On the labelled requests, the error goes from ${percent(before.error)} to ${percent(after.error)}.`),
    notes.map((note) => el("p.soft", note)),
    el("p.chips", labels.map(([name, count]) => el("span", el("bdi", name ?? "no scene"), el("b", count)))),
    Object.entries(newScenes).map(newScene),
    el("p.soft", "The figures are estimated from your labels. Any certificate ends; labelling after you publish earns a new one."),
  ];
}

function describePublishing(preview) {
  const { live, labels, gate, warning, compared, moves } = preview;
  const scenes = { "New scenes": preview.added, "Removed scenes": preview.removed, "Edited scenes": preview.edited };
  const moved = moves.reduce((sum, [, count]) => sum + count, 0);
  const move = ([names, count]) => [...names.map((name) => el("bdi", name ?? "fallback queue")), count];
  const facts = [
    ["Bundle", change(live ?? "none", preview.id)],
    ["Labels learned", change(...labels)],
    ["Gate", change(gate[0] ?? "none", gate[1])],
    ...Object.entries(scenes).filter(([, names]) => names.length).map(([kind, names]) => [kind, names.join(", ")]),
  ];
  return [
    el("p", "Every worker will switch to the catalogue as it is now."),
    el("dl", facts.map(([name, value]) => [el("dt", name), el("dd", value)])),
    warning && el("p.remark.open", sentence(warning)),
    compared > 0 && el("p", `Of ${counted(compared, "recent request")}, ${moved} would go elsewhere.`),
    moved > 0 && table(["Now", "After", "Requests"], moves.slice(0, MOVES_SHOWN).map(move)),
    live && el("p.soft", el("code", "shunter rollback"), " undoes it. Give it the same --name, if this page has one."),
  ];
}
