// Choosing among all scenes, and making a new one.

import { overview } from "./api.js";
import { dialog, el, fill, form } from "./dom.js";

// A longer list is slow to draw, and typing narrows it sooner than scrolling does.
const MOST_SHOWN = 200;
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

export function sceneButton(name, description, attributes, key) {
  const words = el("span", el("b", { dir: "auto" }, name), description && el("small", { dir: "auto" }, description));
  return el("button.scene", { ...attributes, title: description || null }, key && el("kbd", key), words);
}

/** Let the reviewer search names and descriptions. Enter takes the first match, and the arrow keys move. */
export function searchScenes(choose, create) {
  dialog("All scenes", (close) => {
    const input = el("input", { type: "search", placeholder: "Search names and descriptions", "aria-label": "Search", dir: "auto", autofocus: true, input: search });
    const results = el("div.results");
    const closeThen = (run, name) => () => {
      close();
      run(name);
    };

    function search() {
      const typed = input.value.trim();
      const matches = (text) => fold(typed).split(" ").every((word) => fold(text).includes(word));
      const found = overview.scenes.filter((scene) => matches(scene.join(" ")));
      const rank = (name) => matches(name) + (fold(name) === fold(typed));
      found.sort(([one], [other]) => rank(other) - rank(one));
      fill(
        results,
        found.slice(0, MOST_SHOWN).map(([name, description]) => sceneButton(name, description, { click: closeThen(choose, name) })),
        found.length > MOST_SHOWN && el("p.soft", `Type to search the other ${found.length - MOST_SHOWN}.`),
        !found.length && sceneButton("No scene matches", `Make a new scene “${typed}”`, { click: closeThen(create, typed) }),
      );
    }

    function move(event) {
      const stops = [input, ...results.querySelectorAll("button")];
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) stops[stops.indexOf(event.target) + step]?.focus();
      else if (event.key === "Enter" && event.target === input) stops[1].click();
      else return;
      event.preventDefault();
    }

    search();
    return el("div.stack", { keydown: move }, input, results);
  });
}

/** Ask for a new scene's name and description, and answer the current request with it. */
export function createScene(typed, answer) {
  const name = el("input", { value: typed, required: true, maxlength: 100, dir: "auto", autofocus: true });
  const description = el("input", { maxlength: 500, dir: "auto" });
  const note = "The scene is made when you press Learn. Its requests become its examples, which other people may see, so edit out personal data first.";
  let doubted;
  dialog("New scene", (close) =>
    form([el("label", "Name", name), el("label", "What belongs in it", description), el("p.soft", note)], "Create", async () => {
      try {
        await answer([name.value], { new_scene: description.value.trim(), confirmed: doubted === name.value });
      } catch (error) {
        if (error.status !== 409) throw error;
        doubted = name.value;
        throw new Error(`${error.message} Press Create again if you do mean it.`);
      }
      close();
    }),
  );
}
