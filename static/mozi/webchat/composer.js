// The message box. Text and files leave it only once the server has stored them.
import { api } from "./api.js";
import { attachmentUrl, fileLabel, isPicture } from "./attachments.js";
import { closeCommands, steerCommands, suggestCommands } from "./commands.js";
import { $, arrange, format, h, icon, iconButton, isComposing, report, setup, sizeOf } from "./dom.js";
import { draftOf } from "./drafts.js";
import { goToEnd } from "./thread.js";

const box = $("text");
const touchOnly = matchMedia("(hover: none) and (pointer: coarse)");
const chips = new WeakMap();
let page;
let conversation = null;
let draft;

/** `page.create(draft)` makes the conversation for a draft that has none; `page.open(id)` goes to another. */
export function startComposer(actions) {
  page = actions;
}

export function showComposer(opened) {
  conversation = opened;
  const typedWhileLoading = draft ? "" : box.value;
  draft = draftOf(opened?.id);
  draft.text += typedWhileLoading;
  opened?.addEventListener("stored", () => {
    // The message may be stored although its receipt has not come: a slow command, or a reload.
    const { attempt } = draft;
    if (attempt && opened.messages.some((message) => message.client_id === attempt.client_id)) draft.markSent(attempt);
    draw();
  });
  opened?.addEventListener("moved", ({ detail }) => page.open(detail));
  closeCommands();
  draw();
  if (!touchOnly.matches) box.focus();
}

function draw() {
  if (box.value !== draft.text) box.value = draft.text;
  fitBox();
  arrange($("attached"), draft.files.map(chip));
  const isEmpty = !draft.text.trim() && !draft.files.length;
  $("send").disabled = isEmpty || draft.sending;
  $("stop").hidden = !conversation?.isBusy;
  $("send").hidden = isEmpty && Boolean(conversation?.isBusy);
  $("composer").ariaBusy = draft.sending;
  $("problem").hidden = !draft.problem;
  if ($("problem").textContent !== draft.problem) $("problem").textContent = draft.problem;
}

function fitBox() {
  if (CSS.supports("field-sizing", "content")) return;
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

function chip(file) {
  if (!chips.has(file)) {
    const mark = !file.id ? h("span.spinner") : isPicture(file) ? h("img", { src: attachmentUrl(file), alt: "" }) : icon("file");
    const remove = iconButton("close", format(gettext("Remove %(name)s"), file), () => {
      draft.files = draft.files.filter((other) => other !== file);
      draft.save();
      draw();
      box.focus();
    });
    chips.set(file, h("li.chip", {}, mark, fileLabel(file.name, file.id ? sizeOf(file.size) : gettext("Uploading…")), remove));
  }
  return chips.get(file);
}

async function send() {
  const [own, existing] = [draft, conversation];
  if (own.sending || (!own.text.trim() && !own.files.length)) return;
  closeCommands();
  if (/^[/／]new$/i.test(own.text.trim()) && !own.files.length) {
    own.text = "";
    own.save();
    return page.open(null); // a conversation is created only once there is something to put in it
  }
  Object.assign(own, { sending: true, problem: "" });
  draw();
  try {
    while (own.files.some((file) => file.upload)) {
      if ((await Promise.all(own.files.map((file) => file.upload))).includes(false)) throw new Error(own.problem);
    }
    const message = own.message();
    const target = existing ?? (await page.create(own));
    goToEnd();
    await target.send(message).then(
      () => own.markSent(message),
      (error) => own.attempt === message && Promise.reject(error),
    );
  } catch (error) {
    Object.assign(own, { sending: false, problem: error.message });
  }
  draw();
}

function attach(files) {
  const own = draft;
  own.problem = "";
  for (const file of files) {
    if (file.size > setup.maxBytes) {
      own.problem = format(gettext("%(name)s is too large. A file can be at most %(size)s."), { name: file.name, size: sizeOf(setup.maxBytes) });
    } else if (own.files.length >= setup.maxFiles) {
      own.problem = format(gettext("A message can have at most %(count)s files."), { count: setup.maxFiles });
    } else {
      const waiting = { name: file.name };
      own.files.push(waiting);
      waiting.upload = upload(own, file, waiting);
    }
  }
  draw();
  box.focus();
}

/** Resolves to whether it worked. */
async function upload(own, file, waiting) {
  let stored;
  try {
    const form = new FormData();
    form.append("file", file);
    stored = await api("POST", `${(conversation ?? (await page.create(own))).path}/attachments`, form);
  } catch (error) {
    own.problem = format(gettext("%(name)s was not attached. %(cause)s"), { name: file.name, cause: error.message });
  }
  own.files = own.files.map((other) => (other === waiting ? stored : other)).filter(Boolean);
  own.save();
  draw();
  return Boolean(stored);
}

box.addEventListener("input", () => {
  draft.text = box.value;
  draft.save();
  draw();
  suggestCommands();
});
box.addEventListener("keydown", (event) => {
  if (isComposing(event)) return;
  if (steerCommands(event)) {
    event.preventDefault();
  } else if (event.key === "Enter" && !event.shiftKey && !touchOnly.matches) {
    event.preventDefault();
    send();
  }
});
box.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Word and Excel put a picture of the copied text beside the text itself.
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach([...files]);
});
$("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  box.focus();
  send();
});
$("stop").addEventListener("click", (event) => {
  if (event.detail > 1) return; // a double click on Send, whose place this button takes
  conversation.stop().catch(report);
  if (!touchOnly.matches) box.focus();
});
$("attach").addEventListener("click", () => $("file-input").click());
$("file-input").addEventListener("change", ({ target }) => {
  attach([...target.files]);
  target.value = "";
});

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").hidden = $("dock").hidden || type === "drop" || (type === "dragleave" && !event.relatedTarget);
    if (type === "drop" && !$("dock").hidden) attach([...event.dataTransfer.files]);
  });
}
