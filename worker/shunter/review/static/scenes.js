// Choosing among all scenes, and making a new one.

import { overview } from "./api.js";
import { dialog, el, fill, form } from "./dom.js";

// A longer list is slow to draw, and typing narrows it sooner than scrolling does.
const MOST_SHOWN = 200;
const NO_SCENE = ["none", "noscene"];

/** Return a text without case, accents or invisible marks, and with the Persian letters for the Arabic ones. */
function fold(text) {
  const plain = text.normalize("NFKD").replace(/[\p{M}\p{Cf}\u0640]/gu, "").toLowerCase();
  return plain.replace(/[يى]/g, "ی").replaceAll("ك", "ک").replaceAll("_", " ");
}

/** Return a key that is equal for the spellings of a name, as the server compares them. */
const nameKey = (name) => fold(name).replace(/\s|\.$/g, "");

export function sceneButton(name, description, attributes, key) {
  const words = el("span", el("b", { dir: "auto" }, name), description && el("small", { dir: "auto" }, description));
  return el("button.scene", { ...attributes, title: description || null }, key && el("kbd", key), words);
}

/** Let the reviewer search names and descriptions. Enter takes the first match, and the arrow keys move. */
export function searchScenes({ choose, chooseNone, create }) {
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
      const spells = (name) => nameKey(name) === nameKey(typed);
      const found = overview.scenes.filter((scene) => spells(scene[0]) || matches(scene.join(" ")));
      const rank = (name) => matches(name) + 2 * spells(name);
      const meansNone = NO_SCENE.includes(nameKey(typed));
      found.sort(([one], [other]) => rank(other) - rank(one));
      fill(
        results,
        meansNone && sceneButton("No scene", "No scene should get this request", { click: closeThen(chooseNone) }),
        found.slice(0, MOST_SHOWN).map(([name, description]) => sceneButton(name, description, { click: closeThen(choose, name) })),
        found.length > MOST_SHOWN && el("p.soft", `Type to search the other ${found.length - MOST_SHOWN}.`),
        !found.length && !meansNone && sceneButton("No scene matches", `Make a new scene “${typed}”`, { click: closeThen(create, typed) }),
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

/** Ask for a new scene's name and description, and answer the current request with it and the `ticked` scenes. */
export function createScene(typed, ticked, answer) {
  const name = el("input", { value: typed, required: true, maxlength: 100, dir: "auto", autofocus: true });
  const description = el("input", { maxlength: 500, dir: "auto" });
  const note = "The scene is made when you press Learn. Its requests become its examples, which other people may see, so edit out personal data first.";
  const others = ticked.length > 0 && el("p", `The request is also saved as ${ticked.join(" + ")}. Before it can be made, the new scene needs a request of its own.`);
  let doubted;
  dialog("New scene", (close) =>
    form([el("label", "Name", name), el("label", "What belongs in it", description), others, el("p.soft", note)], "Create", async () => {
      try {
        await answer([...ticked, name.value], { new_scene: description.value.trim(), confirmed: doubted === name.value });
      } catch (error) {
        if (error.status !== 409) throw error;
        doubted = name.value;
        throw new Error(`${error.message} Press Create again if you do mean it.`);
      }
      close();
    }),
  );
}
