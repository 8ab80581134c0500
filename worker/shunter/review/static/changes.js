// The Learn and Publish buttons. Each shows what will change, and does it only when that is confirmed.

import { api, refreshOverview } from "./api.js";
import { counted, dialog, el, fill, form, prose, sentence, table, toast, waiting } from "./dom.js";
import { figureTiles } from "./progress.js";

// How the router's threshold was set, by the status of its gate.
const GATES = {
  fixed: "The new version uses a fixed threshold, so its error is unknown.",
  estimated: "The new version's error is an estimate. Labelling live traffic measures it.",
  certified: "The new version is certified to keep to the error budget.",
};

/** Open a dialog with `draw(preview, confirm)`. Calling `confirm(message)` makes the previewed change. */
async function preview(title, path, draw) {
  let close;
  const body = dialog(title, (closeDialog) => {
    close = closeDialog;
    return waiting("Working out what will change.");
  });
  try {
    const found = await api(`${path}/preview`, {});
    const confirm = async (message, tone = "within") => {
      await api(path, { id: found.id });
      close();
      toast(message, tone);
      await refreshOverview();
    };
    fill(body, draw(found, confirm));
  } catch (error) {
    fill(body, el("p.problem", prose(error.message)));
  }
}

export const learn = () => preview("Learn", "learn", drawLearning);
export const publish = () => preview("Publish", "publish", drawPublishing);

function drawLearning({ labels, new_scenes: newScenes, estimate, notes }, confirm) {
  const total = labels.reduce((sum, [, count]) => sum + count, 0);
  const newScene = ([name, examples]) => [
    el("p", "New scene ", el("b", el("bdi", name)), ". Other people may see these examples:"),
    el("ul", examples.map((text) => el("li", { dir: "auto" }, text))),
  ];
  const content = [
    el("p", `The catalogue will learn ${counted(total, "label")}. Nothing goes live until you publish.`),
    estimate ? figureTiles(estimate) : el("p.remark.open", "There are too few labels so far to estimate how it will do."),
    notes.map((note) => el("p.soft", prose(note))),
    el("p.chips", labels.map(([name, count]) => el("span", el("bdi", name ?? "no scene"), el("b", count)))),
    Object.entries(newScenes).map(newScene),
  ];
  return form(content, "Learn", () => confirm("Learned. Press Publish to put it live."));
}

function drawPublishing(found, confirm) {
  const { id, live, labels, gate, warning, unlearned, workers } = found;
  const remarks = [
    unlearned > 0 && `${counted(unlearned, "label")} will not go live until you press Learn.`,
    !workers && "No worker is running, so no request is routed until one starts.",
  ];
  const cautions = remarks.filter(Boolean).map((text) => el("p.remark.open", text));
  if (id === live) return [el("p", "This catalogue is already published."), cautions];
  const changed = [["New scenes", found.added], ["Removed scenes", found.removed], ["Edited scenes", found.edited]];
  const scenes = changed.filter(([, names]) => names.length).map(([kind, names]) => [el("dt", kind), el("dd", names.join(", "))]);
  const content = [
    el("p", "The catalogue will go live as it is now."),
    cautions,
    labels[0] !== labels[1] && el("p", `It has learned ${counted(labels[1], "label")}.${live ? ` The live version has ${labels[0]}.` : ""}`),
    scenes.length > 0 && el("dl", scenes),
    gate[0] !== gate[1] && el("p", GATES[gate[1]]),
    warning && el("p.remark.open", prose(sentence(warning))),
    drawMoves(found),
    live && el("p.soft", "Roll back, on the Health tab, undoes it."),
  ];
  const done = workers ? ["Published. The workers switch within seconds."] : ["Published, but no worker is running.", "open"];
  return form(content, "Publish", () => confirm(...done));
}

function drawMoves({ compared, moves }) {
  const moved = moves.reduce((sum, [, count]) => sum + count, 0);
  const row = ([names, count]) => [...names.map((name) => el("bdi", name ?? "fallback queue")), count];
  return [
    compared > 0 && el("p", `Of ${counted(compared, "recent request")}, ${moved} would go elsewhere.`),
    moved > 0 && table(["Now", "After", "Requests"], moves.map(row)),
  ];
}
