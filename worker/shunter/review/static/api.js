// Calls to the server, and the overview that several parts of the page show.

import { dialog, el, form, sentence } from "./dom.js";

// Kept for this browser tab, so that undo survives a reload and two tabs count as two people.
const reviewer = (sessionStorage.reviewer ??= crypto.getRandomValues(new Uint32Array(3)).join("-"));
let tokenPrompt;

// A header holds bytes, and the server compares them with the token in UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** GET a path, or POST `body` to it. An error has a `message` to show and the HTTP `status`. */
export async function api(path, body, signal) {
  const headers = { "X-Reviewer": reviewer, "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${asBytes(sessionStorage.token)}`;
  const reply = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal }).catch(() => {
    throw new Error("The server does not answer. What you saved earlier is safe.");
  });
  if (reply.status === 401) {
    await (tokenPrompt ??= askForToken());
    return api(path, body);
  }
  if (reply.ok) return reply.json();
  const { detail } = await reply.json().catch(() => ({ detail: "the server failed; its output says why" }));
  throw Object.assign(new Error(sentence(detail)), { status: reply.status });
}

function askForToken() {
  const input = el("input", { type: "password", required: true, autofocus: true });
  const label = el("label", sessionStorage.token ? "That token was not accepted. Try again" : "Enter the token that you were given", input);
  const content = (close) =>
    form(label, "Open", () => {
      sessionStorage.token = input.value.trim();
      close();
    });
  const node = dialog("This page needs a token", content).parentElement;
  return new Promise((resolve) => node.addEventListener("close", resolve)).then(() => (tokenPrompt = null));
}

/** The latest overview. `overviewEvents` fires `change` when it is replaced. */
export let overview = null;
export const overviewEvents = new EventTarget();

export async function refreshOverview() {
  const fresh = await api("overview");
  if (JSON.stringify(fresh) === JSON.stringify(overview)) return;
  overview = fresh;
  overviewEvents.dispatchEvent(new Event("change"));
}
