// The list of messages: it builds only the rows that changed, and follows the end unless the reader leaves it.
import { isPending } from "./conversation.js";
import { $, arrange, report } from "./dom.js";
import { LiveRow, messageRow, retryButton } from "./rows.js";

const scroller = $("scroller");
let conversation = null;
let rows = new Map();
let liveRows = new Map();
let retry;
let following = true;
let lastTop = 0;
let frameIsDue = false;
let restUntil = 0;

export function showThread(opened) {
  conversation = opened;
  rows = new Map();
  liveRows = new Map();
  retry = opened && retryButton(opened);
  opened?.addEventListener("stored", drawStored);
  opened?.addEventListener("streamed", scheduleFrame);
  drawStored();
  goToEnd();
}

/** Each message that has a row, with the results of its tool calls. */
function withResults(messages) {
  const grouped = [];
  let results = new Map();
  for (const message of messages) {
    if (message.role === "tool") {
      for (const part of message.parts) if (part.type === "tool_result") results.set(part.id, message);
    } else if (message.role === "assistant") {
      grouped.push([message, (results = new Map())]);
    } else {
      grouped.push([message, new Map()]);
    }
  }
  return grouped;
}

function drawStored() {
  const messages = conversation?.messages ?? [];
  const before = rows;
  const anchor = before.values().next().value?.element;
  const anchorTop = anchor?.getBoundingClientRect().bottom;
  const keepThinkingOpen = [...liveRows.values()].some((row) => row.keptOpen);
  rows = new Map();
  for (const [message, results] of withResults(messages)) {
    const version = [message.queued, message.excluded, message.approval_details?.state, results.size].join();
    let row = before.get(message.id);
    if (row?.version !== version) {
      const live = row ? null : takeLiveRow(message);
      const element = live ? live.become(message, conversation) : messageRow(message, conversation, results);
      if (row) copyFolds(row.element, element);
      else if (keepThinkingOpen && !live) element.querySelector(".thinking")?.setAttribute("open", "");
      row = { version, element, queued: message.queued };
    }
    rows.set(message.id, row);
  }
  $("earlier").hidden = !conversation?.start;
  const hadFocus = scroller.contains(document.activeElement);
  offerRetry(messages.at(-1));
  drawLive();
  if (hadFocus && !scroller.contains(document.activeElement)) scroller.focus({ preventScroll: true });
  if (following) goToEnd();
  else if (anchor?.isConnected) scroller.scrollTop += anchor.getBoundingClientRect().bottom - anchorTop;
  loadEarlierIfNear();
}

/** The row in which this message was streamed, if it is an answer of words alone. */
function takeLiveRow({ role, excluded, parts, turn, text }) {
  if (role !== "assistant" || excluded || parts.some(({ type }) => type !== "text" && type !== "thinking")) return null;
  const [step, live] = [...liveRows].find(([step]) => step.turn === turn && step.text && text.startsWith(step.text.trim())) ?? [];
  liveRows.delete(step);
  return live;
}

function copyFolds(from, to) {
  const folds = to.querySelectorAll(".fold");
  from.querySelectorAll(".fold").forEach((fold, index) => fold.open && folds[index]?.setAttribute("open", ""));
}

function offerRetry(last) {
  const row = last?.turn && last.role !== "user" && !conversation.isBusy && rows.get(last.id)?.element;
  if (!row) return retry?.remove();
  if (row.contains(retry)) return;
  const copy = row.querySelector(".actions > button");
  if (copy) copy.after(retry);
  else row.append(retry);
}

function drawLive() {
  const steps = conversation?.unstoredSteps ?? [];
  // A row outlives a reset, so that a repeated step looks as it did.
  liveRows = new Map((conversation?.steps ?? []).map((step) => [step, liveRows.get(step) ?? new LiveRow(conversation.id)]));
  for (const step of steps) liveRows.get(step).show(step);
  const stored = (queued) => [...rows.values()].filter((row) => row.queued === queued).map((row) => row.element);
  arrange($("messages"), [...stored(false), ...steps.map((step) => liveRows.get(step).element), ...stored(true)]);
  const waits = conversation?.details?.state === "waiting" || conversation?.messages.some(isPending);
  $("thread").classList.toggle("waiting", Boolean(waits));
  $("working").hidden = !conversation?.isBusy || Boolean(waits && !steps.length);
}

/** After a slow frame, rest for longer than it took, so that typing and scrolling stay smooth. */
function scheduleFrame() {
  if (frameIsDue) return;
  frameIsDue = true;
  const draw = () => {
    frameIsDue = false;
    if (conversation?.steps.some((step) => !step.ended && !step.text && !step.thinking)) return;
    const began = performance.now();
    drawLive();
    if (following) goToEnd();
    restUntil = performance.now() + 3 * (performance.now() - began);
  };
  setTimeout(() => requestAnimationFrame(draw), restUntil - performance.now());
}

export function goToEnd() {
  following = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
  $("to-end").hidden = true;
}

function loadEarlierIfNear() {
  if (conversation?.start && !conversation.unreachable && scroller.scrollTop < 600) conversation.loadEarlier().catch(report);
}

scroller.addEventListener("scroll", () => {
  const gap = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  if (scroller.scrollTop < lastTop && gap > 2) following = false;
  else if (scroller.scrollTop > lastTop && gap < 40) following = true;
  lastTop = scroller.scrollTop;
  $("to-end").hidden = following || gap < 80;
  loadEarlierIfNear();
});
// A frame may move the end before the scroll event comes, so the wheel itself says that the reader is leaving.
scroller.addEventListener("wheel", (event) => event.deltaY < 0 && scroller.scrollTop > 0 && (following = false), { passive: true });
// What the reader unfolds must stay under the pointer.
scroller.addEventListener("click", (event) => event.target.closest("summary") && !conversation.isBusy && (following = false));
const resized = new ResizeObserver(() => following && goToEnd());
resized.observe(scroller);
resized.observe($("thread"));
$("to-end").addEventListener("click", goToEnd);
$("earlier").addEventListener("click", () => conversation.loadEarlier().catch(report));
