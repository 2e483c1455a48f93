// Opens the conversation that the address names, and keeps the parts of the page in step with it.
import { api, coalesced } from "./api.js";
import { refreshApprovals } from "./approvals.js";
import { chosen, showChoices } from "./choices.js";
import { showComposer, startComposer } from "./composer.js";
import { Conversation, isPending } from "./conversation.js";
import { $, announce, toast } from "./dom.js";
import { forgetDrafts } from "./drafts.js";
import { showFiles } from "./files.js";
import { setSidebar, uncoverChat } from "./panels.js";
import { refreshSidebar, showInSidebar, titleOf } from "./sidebar.js";
import { showThread } from "./thread.js";

const REFRESH_SECONDS = { working: 2, visible: 15, hidden: 60 };
const creations = new WeakMap();
let current = null;
let others = [];
let approvalCount = 0;
let questions = "";
let refreshTimer;

function show(conversation) {
  current?.close();
  current = conversation;
  uncoverChat();
  drawFrame();
  for (const part of [showThread, showChoices, showComposer, showFiles]) part(current);
  current?.addEventListener("stored", onStored);
  current?.addEventListener("ended", ({ detail }) => announce(detail.text));
  current?.addEventListener("gone", () => {
    toast(gettext("This conversation has been deleted."));
    open(null);
  });
  refresh();
}

function showAddress() {
  const id = location.pathname.match(/^\/c\/([\w-]+)/)?.[1];
  show(id ? new Conversation(id) : null);
}

function open(id) {
  const path = id ? `/c/${id}` : "/";
  if (path !== location.pathname) history.pushState(null, "", path);
  showAddress();
}

/** The conversation for a draft that was begun on the blank page. Several uploads and a send share one. */
function create(draft) {
  const make = async ({ bot, mode }) => {
    let details = await api("POST", "conversations", { bot, generate_title: true });
    if (mode !== "default") details = await api("PATCH", `conversations/${details.id}`, { mode });
    draft.moveTo(details.id);
    const conversation = new Conversation(details.id, details);
    if (current) {
      conversation.close(); // the person has gone elsewhere meanwhile
    } else {
      history.replaceState(null, "", `/c/${details.id}`);
      show(conversation);
    }
    return conversation;
  };
  if (!creations.has(draft)) {
    creations.set(draft, make(chosen));
    creations.get(draft).catch(() => creations.delete(draft));
  }
  return creations.get(draft);
}

function onStored() {
  markRead();
  drawFrame();
  const asked = `${current.messages.filter(isPending).map((message) => message.id)}`;
  if (asked === questions) return;
  questions = asked;
  if (asked) announce(gettext("Waiting for your approval"));
  refresh();
}

function markRead() {
  if (current?.details?.unread && !document.hidden) current.markRead();
}

function drawFrame() {
  const details = current?.details;
  const isBlank = !current || Boolean(details && !current.messages.length && !current.start && !current.isBusy);
  $("chat").classList.toggle("blank", isBlank);
  $("welcome").hidden = !isBlank;
  $("offline").hidden = !current?.unreachable;
  $("title").textContent = current && !details ? "" : titleOf(details ?? {});
  showInSidebar(current?.id, details);

  const unread = [...others.filter(({ id }) => id !== current?.id), details].filter((one) => one?.unread && one.state === "idle");
  const count = unread.length + approvalCount;
  $("open-sidebar").classList.toggle("has-news", count > 0);
  document.title = `${count ? `(${count}) ` : ""}${details?.title ? `${details.title} · ` : ""}Mozi`;
}

const versionOf = ({ updated_at, state, title }) => [Date.parse(updated_at), state, title].join();

/** Look for what the open conversation's socket cannot tell: results elsewhere, and approvals. */
const refresh = coalesced(async () => {
  clearTimeout(refreshTimer);
  try {
    [others, approvalCount] = await Promise.all([refreshSidebar(), refreshApprovals()]);
    const listed = others.find(({ id }) => id === current?.id);
    const isStale = listed && current.details && versionOf(listed) !== versionOf(current.details);
    if (isStale || current?.messages.some(isPending)) await current.sync();
    drawFrame();
  } catch {
    // The next refresh tries again.
  }
  const working = others.some(({ id, state }) => id !== current?.id && ["queued", "running"].includes(state));
  refreshTimer = setTimeout(refresh, 1000 * REFRESH_SECONDS[working ? "working" : document.hidden ? "hidden" : "visible"]);
});

addEventListener("popstate", showAddress);
addEventListener("conversationschange", refresh);
addEventListener("leave", ({ detail }) => detail === current?.id && open(null));
for (const type of ["decided", "online", "visibilitychange"]) {
  addEventListener(type, () => {
    if (type === "visibilitychange" && document.hidden) return;
    current?.sync();
    refresh();
  });
}
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-route]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  open(link.pathname.split("/")[2]);
});
addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  if (event.code === "KeyK") {
    setSidebar(true);
    $("search").focus();
  } else if (event.code === "KeyO" && event.shiftKey) open(null);
  else return;
  event.preventDefault();
});
$("log-out").addEventListener("submit", () => forgetDrafts()); // the computer may be shared

startComposer({ create, open });
showAddress();
if ($("toast").textContent) toast($("toast").textContent);
