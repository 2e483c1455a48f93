// The popover that lists slash commands as one is typed.
import { get } from "./api.js";
import { $, h, report } from "./dom.js";

const box = $("text");
const popover = $("commands");
let commands = null;
let matches = [];
let index = 0;

export async function suggestCommands() {
  // Chinese input methods type the slash key as ／ or 、.
  const typed = () => /^[/／、]([\w-]*)$/.exec(box.value)?.[1].toLowerCase();
  if (typed() === undefined) return closeCommands();
  commands ??= (await get("commands").catch(report))?.items;
  const word = typed();
  // A bare slash and Enter must not change anything, so help comes first.
  const rank = ({ name }) => (name === (word || "help") ? 0 : name.startsWith(word) ? 1 : 2);
  matches = word === undefined ? [] : (commands ?? []).filter(({ name }) => name.includes(word)).sort((a, b) => rank(a) - rank(b));
  index = 0;
  draw();
}

export function closeCommands() {
  matches = [];
  draw();
}

function draw() {
  const option = (command, place) =>
    h(
      "div",
      { id: `command-${place}`, role: "option", "aria-selected": String(place === index), onclick: () => choose(command, !command.usage) },
      h("b", {}, `/${command.name} `, h("small", {}, command.usage)),
      h("span.clipped", {}, command.description),
    );
  popover.replaceChildren(...matches.map(option));
  popover.hidden = !matches.length;
  popover.children[index]?.scrollIntoView({ block: "nearest" });
  if (matches.length) box.setAttribute("aria-activedescendant", `command-${index}`);
  else box.removeAttribute("aria-activedescendant");
}

function choose(command, run) {
  box.value = `/${command.name}${run ? "" : " "}`;
  box.dispatchEvent(new Event("input"));
  closeCommands();
  if (run) box.form.requestSubmit();
}

/** Whether the popover took this key. */
export function steerCommands({ key, shiftKey }) {
  const command = matches[index];
  if (shiftKey && key === "Tab") closeCommands(); // or the focus would go to the list as it closes
  if (!command || shiftKey) return false;
  if (key === "ArrowDown" || key === "ArrowUp") {
    index = (index + (key === "ArrowDown" ? 1 : matches.length - 1)) % matches.length;
    draw();
  } else if (key === "Enter") choose(command, !command.usage || box.value.slice(1) === command.name);
  else if (key === "Tab") choose(command, false);
  else if (key === "Escape") closeCommands();
  else return false;
  return true;
}

popover.addEventListener("mousedown", (event) => event.preventDefault()); // the focus stays in the box
box.addEventListener("blur", closeCommands);
