// The list of conversations, with search, rename and delete.
import { api, get } from "./api.js";
import { $, arrange, closeDialog, daysSince, format, h, iconButton, isComposing, openDialog, report } from "./dom.js";
import { forgetDrafts } from "./drafts.js";

const PAGE = 50;
const MAX_PAGE = 1000;
const GROUPS = [
  [0, gettext("Today")],
  [1, gettext("Yesterday")],
  [7, gettext("Last 7 days")],
  [Infinity, gettext("Earlier")],
].map(([days, label]) => ({ days, heading: h("h2", {}, label) }));
let conversations = [];
let rows = new Map();
let currentId = null;
let wanted = PAGE;

export const titleOf = (conversation) => conversation.title || gettext("New conversation");
const changed = () => dispatchEvent(new Event("conversationschange"));

export async function refreshSidebar() {
  const q = $("search").value.trim();
  const items = [];
  let page;
  do {
    page = await get("conversations", { q, offset: items.length, limit: Math.min(wanted - items.length, MAX_PAGE) });
    items.push(...page.items);
  } while (page.items.length && items.length < Math.min(wanted, page.count));
  conversations = items;
  $("more-conversations").hidden = items.length >= page.count;
  $("no-conversations").hidden = items.length > 0;
  $("no-conversations").textContent = q ? gettext("Nothing matches.") : gettext("Your conversations will appear here.");
  draw();
  return conversations;
}

/** Mark the open conversation, and take its newest details without asking the server. */
export function showInSidebar(id, details) {
  currentId = id;
  const others = conversations.filter((other) => other.id !== id);
  if (details && (others.length < conversations.length || !$("search").value)) {
    conversations = [details, ...others].sort((a, b) => new Date(b.updated_at) - new Date(a.updated_at));
    $("no-conversations").hidden = true;
  }
  draw();
}

function draw() {
  rows = new Map(conversations.map(({ id }) => [id, rows.get(id) ?? new Row(id)]));
  const elements = new Set();
  for (const conversation of conversations) {
    const age = daysSince(conversation.updated_at);
    elements.add(GROUPS.find(({ days }) => age <= days).heading).add(rows.get(conversation.id).show(conversation));
  }
  arrange($("conversations"), [...elements]);
}

function markOf({ id, state, unread }) {
  if (state === "waiting") return ["waiting", gettext("Waiting")];
  if (state !== "idle") return ["spinner", gettext("Working…")];
  return unread && id !== currentId ? ["unread", gettext("Unread")] : [];
}

class Row {
  constructor(id) {
    this.label = h("span.clipped");
    this.mark = h("span", { role: "img" });
    this.link = h("a", { href: `/c/${id}`, "data-route": true }, this.label, this.mark);
    const rename = iconButton("edit", gettext("Rename"), () => this.rename());
    const remove = iconButton("trash", gettext("Delete"), () => this.confirmDeletion());
    this.element = h("div.conversation", {}, this.link, rename, remove);
  }

  show(conversation) {
    this.conversation = conversation;
    const title = titleOf(conversation);
    if (this.label.textContent !== title) this.label.textContent = title;
    this.link.title = `${title} · ${conversation.bot}`;
    if (conversation.id === currentId) this.link.setAttribute("aria-current", "page");
    else this.link.removeAttribute("aria-current");
    const [kind = "", meaning = ""] = markOf(conversation);
    Object.assign(this.mark, { className: kind, hidden: !kind, title: meaning, ariaLabel: meaning });
    return this.element;
  }

  rename() {
    const input = h("input", { value: this.conversation.title, maxlength: 200, "aria-label": gettext("Title") });
    const finish = (keep) => {
      input.onblur = null;
      input.remove();
      const title = input.value.trim();
      if (!keep || !title || title === this.conversation.title) return;
      this.label.textContent = title;
      api("PATCH", `conversations/${this.conversation.id}`, { title }).catch(report).then(changed);
    };
    input.onblur = () => finish(true);
    input.onkeydown = (event) => {
      if (isComposing(event) || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      finish(event.key === "Enter");
      this.link.focus();
    };
    this.element.append(input);
    input.focus();
    input.select();
  }

  confirmDeletion() {
    const { id } = this.conversation;
    const remove = () => {
      closeDialog();
      dispatchEvent(new CustomEvent("leave", { detail: id }));
      api("DELETE", `conversations/${id}`).then(() => forgetDrafts(id), report).then(changed);
    };
    const warning = gettext("“%(title)s” and its messages will be deleted for good. Files in the workspace stay.");
    openDialog(
      gettext("Delete this conversation?"),
      h("p", {}, format(warning, { title: titleOf(this.conversation) })),
      h("div.row.choices", {}, h("button", { onclick: closeDialog, autofocus: true }, gettext("Cancel")), h("button.danger", { onclick: remove }, gettext("Delete"))),
    );
  }
}

let searchTimer;
$("search").addEventListener("input", () => {
  wanted = PAGE;
  clearTimeout(searchTimer);
  searchTimer = setTimeout(changed, 200);
});
$("more-conversations").addEventListener("click", () => {
  wanted += PAGE;
  changed();
});
$("sidebar").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [$("search"), ...$("conversations").querySelectorAll("a")];
  if (!step || isComposing(event) || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});
