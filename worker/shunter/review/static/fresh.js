// Keeps a tab's figures up to date, says when they were read, and marks them as old when they cannot be read again.

import { api } from "./api.js";
import { clock, el, fill, waiting } from "./dom.js";

// Longer than the server's own wait for Redis, so that its message comes first.
const TIMEOUT_MS = 15000;
// The pause between two readings is at least this many times what the last one took, so that a page cannot tie up Redis.
const PAUSE_FACTOR = 10;

/**
 * Show `draw(data, reload)` for the data at `path`, and read it again after every `pause` milliseconds, if that is given.
 * Returns the function that reads it at once.
 */
export function showFresh(root, signal, path, draw, pause) {
  const state = el("div");
  // Disabling a fieldset disables the buttons in it.
  const content = el("fieldset", waiting("Loading."));
  let data, readAt, timer;
  let latest = 0;

  async function load() {
    clearTimeout(timer);
    const attempt = ++latest;
    const started = performance.now();
    let problem;
    // What is read only once, such as a search of all history, may take as long as it needs.
    const fresh = await api(path, undefined, pause ? AbortSignal.timeout(TIMEOUT_MS) : signal).catch((error) => void (problem = error));
    if (signal.aborted || attempt !== latest) return;
    if (fresh) {
      data = fresh;
      readAt = Date.now() / 1000;
    }
    content.disabled = !fresh;
    // The server's `now` moves on, so that ages do not stand still.
    const parts = data && draw({ ...data, now: data.now + Date.now() / 1000 - readAt }, load);
    update(content, el("div.stack", parts));
    update(state, fresh ? el("p.updated.soft", `Updated at ${clock(readAt)}`) : warning(problem));
    const rest = fresh ? PAUSE_FACTOR * (performance.now() - started) : 0;
    if (pause) timer = setTimeout(() => document.hidden || load(), Math.max(pause, rest));
  }

  function warning(problem) {
    const age = readAt && `What you see is from ${clock(readAt)}, and may no longer be true.`;
    return el("div.remark.over", { role: "alert" }, el("b", readAt ? "Not up to date. " : ""), problem.message, el("p", age));
  }

  fill(root, state, content);
  if (pause) document.addEventListener("visibilitychange", () => document.hidden || load(), { signal });
  load();
  return load;
}

const update = (parent, node) => (parent.firstChild ? patch(parent.firstChild, node) : parent.append(node));

/** Make `shown` look like `wanted`. Nodes that are the same stay, and so do the focus and any selected text. */
function patch(shown, wanted) {
  const alike = shown.cloneNode().isEqualNode(wanted.cloneNode()) && shown.childNodes.length === wanted.childNodes.length;
  if (!alike) return shown.replaceWith(wanted);
  const children = [...shown.childNodes];
  [...wanted.childNodes].forEach((child, index) => patch(children[index], child));
}
