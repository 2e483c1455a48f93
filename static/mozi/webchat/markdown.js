import DOMPurify from "../../vendor/dompurify/purify.es.mjs";
import cjkFriendly from "../../vendor/marked-cjk-friendly/index.js";
import { Marked } from "../../vendor/marked/marked.esm.js";
import { workspaceUrl } from "./api.js";
import { picture } from "./attachments.js";
import { codeBlock } from "./code.js";
import { h } from "./dom.js";
import { drawMath, mathSyntax } from "./math.js";

const MAX_HIGHLIGHTED_WHILE_GROWING = 4000;
const MAX_MARKS = 1000;
const escape = (text) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

const plain = (text) => ({ type: "text", raw: text, text });

// Pairing marks takes quadratic time, and a model that is stuck in a loop writes thousands of them.
const overloadedParagraph = {
  name: "overloaded",
  level: "inline",
  tokenizer: (source, before) => (!before.length && source.match(/[*_~]|\\[([]/g)?.length > MAX_MARKS ? plain(source) : undefined),
};

const marked = new Marked(cjkFriendly(), {
  breaks: true,
  extensions: [...mathSyntax(escape), overloadedParagraph],
  renderer: {
    // No img is ever parsed: loading one from elsewhere would tell that site whatever the model put in its address.
    image: ({ href, text }) => `<a class="image" href="${escape(href)}">${escape(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
  tokenizer: {
    // HTML stays text, but for the line break, which is the only one that a table cell can have.
    html: () => undefined,
    tag(source) {
      const raw = /^<br ?\/?>/i.exec(source)?.[0];
      return raw && { type: "br", raw };
    },
    // A bare address ends where Chinese punctuation starts.
    url(source) {
      const address = /^https?:\/\/[^\s<，。；：！？、（）【】“”]+(?=[，。；：！？、（）【】“”])/.exec(source)?.[0];
      return address ? { type: "link", raw: address, href: address, text: address, tokens: [plain(address)] } : false;
    },
  },
});
const ALLOWED = {
  ALLOWED_TAGS: "p br hr h1 h2 h3 h4 h5 h6 blockquote ul ol li pre code em strong del a table thead tbody tr th td".split(" "),
  ALLOWED_ATTR: ["href", "title", "class", "align", "start"],
  RETURN_DOM_FRAGMENT: true,
};

function lex(text) {
  try {
    return marked.lexer(text);
  } catch {
    // Nesting too deep for the stack. One such answer must not blank its conversation.
    return [{ type: "paragraph", raw: text, tokens: [plain(text)] }];
  }
}

function build(tokens, conversationId, highlight = true) {
  const fragment = DOMPurify.sanitize(marked.parser(tokens), ALLOWED);
  for (const code of fragment.querySelectorAll("pre > code")) {
    const language = code.className.replace("language-", "").toLowerCase();
    code.parentElement.replaceWith(codeBlock(code.textContent.replace(/\n$/, ""), language, { highlight }));
  }
  for (const table of fragment.querySelectorAll("table")) {
    const frame = h("div.table", { tabindex: 0 });
    table.replaceWith(frame);
    frame.append(table);
  }
  for (const link of fragment.querySelectorAll("a[href]")) adjustLink(link, conversationId);
  for (const source of fragment.querySelectorAll("code.math")) drawMath(source);
  return fragment;
}

/** A relative address names a file in the workspace, and such a picture is shown. */
function adjustLink(link, conversationId) {
  const href = link.getAttribute("href").replace(/^\/workspace\//, "");
  Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  if (/^(?:[a-z][\w+.-]*:|[/\\#?]|$)/i.test(href)) return;
  const path = new URLSearchParams(`path=${href.replace(/[+&]/g, encodeURIComponent)}`).get("path");
  link.href = workspaceUrl(conversationId, path);
  if (link.classList.contains("image")) link.replaceWith(picture(link.href, link.textContent));
}

export const markdown = (text, conversationId) => h("div.prose", {}, build(lex(text), conversationId));

/** How many of a growing text's tokens can no longer change. */
function countSettled(tokens, text) {
  const [last, before] = tokens.filter((token) => token.type !== "space").reverse();
  // The last block may yet turn out to continue the one before it, as "2" does when it becomes "2. ".
  const isClosed = ["table", "code"].includes(before?.type) && text.endsWith(`\n\n${last.raw}`);
  return Math.max(0, tokens.indexOf(isClosed ? last : before));
}

/** Text that grows. Blocks that can no longer change are built once, so a frame costs only its last blocks. */
export class GrowingMarkdown {
  element = h("div.prose");
  #text = "";
  #settledLength = 0;
  #unsettled = [];
  /** Where the text's last block starts, if it is a table. */
  #tableStart = null;

  constructor(conversationId) {
    this.conversationId = conversationId;
  }

  show(whole, { isFinal = false } = {}) {
    const text = whole.replaceAll("\r", "").trimEnd();
    if (text === this.#text && !isFinal) return;
    // The definition of a link can change any block.
    if (!text.startsWith(this.#text) || (isFinal && /^ {0,3}\[.+\]:/m.test(text))) {
      this.element.replaceChildren();
      this.#settledLength = 0;
      this.#tableStart = null;
    }
    this.#text = text;
    const tokens = lex(text.slice(this.#settledLength));
    if (this.#growTable(tokens.at(-1))) return;
    for (const node of this.#unsettled) node.remove();
    const count = countSettled(tokens, text);
    const source = tokens.slice(0, count).map((token) => token.raw).join("");
    if (count && text.startsWith(source, this.#settledLength)) {
      this.element.append(build(tokens.splice(0, count), this.conversationId));
      this.#settledLength += source.length;
    }
    const highlight = isFinal || text.length - this.#settledLength < MAX_HIGHLIGHTED_WHILE_GROWING;
    this.#unsettled = [...build(tokens, this.conversationId, highlight).childNodes];
    this.element.append(...this.#unsettled);
  }

  /** If the text still ends in the same table, only its last row and the new ones are built. */
  #growTable(token) {
    const before = this.#tableStart;
    this.#tableStart = token?.type === "table" ? this.#text.length - token.raw.length : null;
    const body = before !== null && before === this.#tableStart && this.element.lastElementChild.querySelector("tbody");
    if (!body) return false;
    body.lastElementChild.remove();
    const rest = build([{ ...token, rows: token.rows.slice(body.rows.length) }], this.conversationId);
    body.append(...(rest.querySelector("tbody")?.childNodes ?? []));
    return true;
  }
}
