// The file panel: the workspace of the open conversation, one folder at a time.
import { coalesced, get, workspaceUrl } from "./api.js";
import { fileLabel, showFile, showPicture } from "./attachments.js";
import { codeBlock } from "./code.js";
import { $, format, h, icon, report, sizeOf, timeOf } from "./dom.js";
import { setFiles } from "./panels.js";

const MAX_PREVIEW_BYTES = 200_000;
let conversation = null;
let folder = "";
let drawn = "";

export function showFiles(opened) {
  conversation = opened;
  folder = "";
  $("toggle-files").hidden = !opened;
  if (!opened) setFiles(false);
  opened?.addEventListener("stored", refresh);
}

const refresh = coalesced(async () => {
  if (!conversation || $("files").hidden) return;
  const { id, path } = conversation;
  const page = await get(`${path}/files`, { path: folder || ".", limit: 1000 }).catch((error) => ({ problem: error.message }));
  const version = JSON.stringify([id, folder, page]);
  if (version === drawn) return;
  drawn = version;
  const hadFocus = document.activeElement.closest("#folders, #entries");
  drawFolders();
  drawEntries(page, id);
  if (hadFocus) $("folders").lastChild.focus();
});

function enter(path) {
  folder = path;
  refresh();
}

function drawFolders() {
  const names = folder.split("/").filter(Boolean);
  const crumb = (name, depth) => h("button.quiet", { onclick: () => enter(names.slice(0, depth).join("/")) }, name);
  $("folders").replaceChildren(crumb(gettext("Workspace"), 0), ...names.flatMap((name, index) => [icon("chevron"), crumb(name, index + 1)]));
}

function drawEntries({ items = [], count, problem }, conversationId) {
  const folders = items.filter((entry) => entry.kind === "folder");
  const files = items.filter((entry) => entry.kind === "file");
  const row = (mark, label, onclick) => h("button.quiet", { onclick }, icon(mark), label);
  let note = problem;
  if (count > items.length) note = format(gettext("The first %(shown)s of %(count)s are shown."), { shown: items.length, count });
  else if (!folders.length && !files.length) note ??= gettext("Nothing here yet. Files that you attach, or that the bot makes, appear here.");
  $("entries").replaceChildren(
    ...folders.map((entry) => row("folder", fileLabel(entry.name), () => enter(entry.path))),
    ...files.map((entry) =>
      row("file", fileLabel(entry.name, `${sizeOf(entry.size)} · ${timeOf(entry.modified * 1000)}`), () =>
        preview(entry, workspaceUrl(conversationId, entry.path)).catch(report),
      ),
    ),
    note ? h("p.empty", {}, note) : "",
  );
}

async function preview({ name, size }, url) {
  if (/\.(png|jpe?g|gif|webp|bmp)$/i.test(name)) return showPicture(url, name);
  let shown = h("p", {}, gettext("This file has no preview."));
  if (size <= MAX_PREVIEW_BYTES) {
    const response = await fetch(url);
    if (!response.ok) throw new Error(gettext("The file could not be read."));
    const text = await response.text();
    if (!/[\0\ufffd]/.test(text)) shown = codeBlock(text, name.split(".").at(-1).toLowerCase(), { label: sizeOf(size) });
  }
  showFile(url, name, shown);
}

$("toggle-files").addEventListener("click", refresh);
