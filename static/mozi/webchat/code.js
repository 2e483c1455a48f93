// Code blocks and diffs. The highlighter loads when the first one appears.
import { copyButton, h } from "./dom.js";

const MAX_HIGHLIGHTED = 40_000;
const DIFF_LINES = { "+": ".added", "-": ".removed", "@": ".hunk" };
let highlighter;

/** Spell out the characters that reorder text, so that an approver reads what would run. */
const unmasked = (text) => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

export function codeBlock(text, language = "", { label = language, highlight = true } = {}) {
  const code = h("code", {}, language === "diff" ? diffLines(text) : text);
  if (highlight && language && language !== "diff" && text.length <= MAX_HIGHLIGHTED) colour(code, text, language);
  return h("div.code", {}, h("div.code-bar", {}, h("span", {}, label), copyButton(text)), h("pre", { tabindex: 0 }, code));
}

async function colour(code, text, language) {
  highlighter ??= (await import("../../vendor/highlight/highlight.min.js")).default;
  // It escapes the text, and adds only spans.
  if (highlighter.getLanguage(language)) code.innerHTML = highlighter.highlight(text, { language }).value;
}

/** One span for each run of lines of a kind. */
function diffLines(text) {
  const lines = h("span.diff");
  let previous;
  const headerLines = /^--- .*\n\+\+\+ /.test(text) ? 2 : 0;
  for (const [number, line] of unmasked(text).replace(/\n$/, "").split("\n").entries()) {
    const kind = DIFF_LINES[number < headerLines ? "@" : line[0]] ?? "";
    if (kind !== previous) lines.append(h(`span${kind}`));
    lines.lastChild.append(`${line}\n`);
    previous = kind;
  }
  return lines;
}

/** Every argument of a tool call, whole. Strings are shown as they are, not escaped. */
export function argumentList(values) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const pairs = Object.entries(values).flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, unmasked(text(value)))]);
  return h("dl.arguments", {}, pairs);
}
