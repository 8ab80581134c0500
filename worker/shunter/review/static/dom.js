// Building blocks for every tab. Strings always become text nodes, so a request can never be read as HTML.

const SVG_TAGS = new Set(["svg", "path", "line", "circle", "text"]);

/** Return an element such as `el("p.soft", {title: "x"}, "text")`. An attribute that is a function is a listener. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

/** Replace a node's children. Lists are flattened, and `null`, `false` and "" are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const percent = (share, digits = 0) => (share == null ? "–" : `${(share * 100).toFixed(digits)}%`);
export const budget = (share) => `${Number((share * 100).toPrecision(6))}%`;
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
export const when = (seconds) => new Date(seconds * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
export const waiting = (text) => el("p.waiting", text);
export const tile = (name, value, meaning) => el("div.tile", el("h3", name), el("b", value), el("p.soft", meaning));

/** Return a message from the server, with what it has in backticks set as code. */
export const prose = (text) => text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? el("code", part) : part));

export function age(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(Math.round(seconds / size), 0)} ${unit} ago`;
}

export function bar(share, tone = "accent") {
  const filled = el(`i.${tone}`);
  filled.style.width = percent(share, 1);
  return el("div.bar", filled);
}

export function table(headings, rows) {
  const head = el("tr", headings.map((heading) => el("th", heading)));
  return el("div.scroll", el("table", head, rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))))));
}

let toastTimer;

export function toast(text, tone = "") {
  const node = fill(document.getElementById("toast"), prose(text));
  node.className = `shown ${tone}`;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.classList.remove("shown"), tone ? 8000 : 3000);
}

/** Open a modal dialog. `content` takes the function that closes it. Returns the element that holds the content. */
export function dialog(title, content) {
  const close = () => {
    node.close();
    node.remove();
  };
  const body = el("div.stack", content(close));
  const heading = el("div.spread", el("h2", title), el("button.quiet", { click: close, "aria-label": "Close" }, "✕"));
  const node = el("dialog", { close: () => node.remove(), "aria-label": title }, heading, body);
  document.body.append(node);
  node.showModal();
  return body;
}

/** Return a form that runs `submit` once at a time, and shows an error under its fields. */
export function form(fields, action, submit) {
  const problem = el("p.problem", { role: "alert" });
  const button = el("button.primary", action);
  async function run(event) {
    event.preventDefault();
    button.disabled = true;
    fill(problem);
    try {
      await submit();
    } catch (error) {
      fill(problem, prose(error.message));
    }
    button.disabled = false;
  }
  return el("form.stack", { submit: run }, fields, problem, el("div.buttons", button));
}

/**
 * Return a button that shows `effect` in a dialog, and calls `run` when `action` is confirmed there.
 * `target` names what it acts on, so that a tab that is redrawn does not keep it for something else.
 */
export function confirmButton(label, target, action, effect, run, kind = "plain") {
  const ask = () => dialog(`${action}?`, (close) => form(effect, action, () => run().then(close)));
  return el(`button.${kind}`, { click: ask, "data-target": target }, label);
}
