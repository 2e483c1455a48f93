// Small helpers for building the page. Strings always become text, never markup.
export const $ = (id) => document.getElementById(id);
export const setup = JSON.parse($("setup").textContent);
export const format = (message, values) => interpolate(message, values, true);

/** h("a.button", {href, onclick}, ...children). Attributes and children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "use")).setAttribute("href", `#icon-${name}`);
  return svg;
}

export const iconButton = (name, label, onclick) =>
  h("button.square", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

/** A line that unfolds. Its body is built when it is first opened. */
export function fold(selector, heading, body) {
  const element = h(`details.fold${selector}`, {}, h("summary", {}, heading, icon("chevron")));
  element.addEventListener("toggle", () => element.append(h("div.fold-body", {}, body())), { once: true });
  return element;
}

/** Make these the parent's children. Those already in place stay, with their focus and selection. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Safari ends a composition before it reports the Enter that ended it, and then only the key code tells. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

export function copyButton(text) {
  const button = iconButton("copy", gettext("Copy"), async () => {
    await copy(text);
    button.replaceChildren(icon("check"));
    announce(gettext("Copied"));
    setTimeout(() => button.replaceChildren(icon("copy")), 1500);
  });
  return button;
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // An office server on plain HTTP has no clipboard API.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

export function announce(text) {
  $("announcer").textContent = text;
}

let toastTimer;
export function toast(text) {
  $("toast").textContent = text;
  $("toast").togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").hidePopover(), 6000);
}

export const report = (error) => toast(error.message);

export function openDialog(title, ...children) {
  $("dialog-title").textContent = title;
  $("dialog-body").replaceChildren(...children);
  $("dialog").showModal();
}
export const closeDialog = () => $("dialog").close();
$("dialog").addEventListener("mousedown", (event) => event.target === $("dialog") && closeDialog());

const language = document.documentElement.lang;
const timeZone = knownZone(setup.timeZone);
const times = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short", timeZone });
const days = new Intl.DateTimeFormat("en-US", { timeZone });

function knownZone(name) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return undefined; // none is set, or it is newer than this browser
  }
}

export const timeOf = (moment) => times.format(new Date(moment));
export const daysSince = (moment) =>
  Math.round((new Date(days.format(new Date())) - new Date(days.format(new Date(moment)))) / 86_400_000);

export function sizeOf(bytes) {
  const power = bytes < 1024 ? 0 : bytes < 1024 ** 2 ? 1 : 2;
  return `${(bytes / 1024 ** power).toLocaleString(language, { maximumFractionDigits: 1 })} ${["B", "KB", "MB"][power]}`;
}
