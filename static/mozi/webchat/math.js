// TeX between \( \), \[ \], $ $ or $$ $$, drawn by the browser as MathML. KaTeX loads with the first formula.
import { h } from "./dom.js";

// A single $ needs no space inside it and no word after it, which keeps prices and shell variables as text.
const INLINE = /^(?:\\\((.+?)\\\)|\$(?!\s)([^$`\n]+?)(?<![\s(/:-])\$(?![\w{(]))/;
const DISPLAY = /^(?:\\\[(?!\d+\\\])([^`]+?)\\\]|\$\$([^`]+?)\$\$)/;
const BLOCK = /^ {0,3}(?:\\\[\s*\n([^`]+?)\\\]|\$\$\s*\n([^`]+?)\$\$) *(?:\n|$)/;

const token = (match, display) => (match ? { type: "math", raw: match[0], text: match[1] ?? match[2], display } : undefined);

export const mathSyntax = (escape) => [
  { name: "math", level: "block", start: (source) => indexOf(source, /\n {0,3}(?:\\\[|\$\$) *\n/), tokenizer: (source) => token(BLOCK.exec(source), true) },
  {
    name: "math",
    level: "inline",
    start: (source) => indexOf(source, /\\[([]|\$/),
    tokenizer: (source) => token(DISPLAY.exec(source), true) ?? token(INLINE.exec(source), false),
    renderer: ({ text, display }) => `<code class="math${display ? " display" : ""}">${escape(text)}</code>`,
  },
];

// Marked asks at every paragraph, so looking to the end of a long answer each time would be quadratic.
const indexOf = (source, pattern) => pattern.exec(source.slice(0, 4000))?.index;

export async function drawMath(source) {
  if (!window.katex) await import("../../vendor/katex/katex.min.js");
  const displayMode = source.classList.contains("display");
  const formula = h("span.formula");
  try {
    katex.render(source.textContent, formula, { output: "mathml", displayMode, strict: false, maxSize: 20 });
  } catch {
    return; // not TeX after all, so its source stays
  }
  source.replaceWith(formula);
}
