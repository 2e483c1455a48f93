// The elements of single messages, stored or still being written.
import { approvalCard, decidedApproval } from "./approvals.js";
import { attachmentsOf } from "./attachments.js";
import { argumentList } from "./code.js";
import { isPending, thinkingOf } from "./conversation.js";
import { copyButton, fold, h, icon, report, timeOf } from "./dom.js";
import { GrowingMarkdown, markdown } from "./markdown.js";

const MAIN_ARGUMENTS = ["command", "path", "url", "query", "pattern", "expression"];

const timeStamp = (message) => h("time", { datetime: message.created_at }, timeOf(message.created_at));
const answerActions = (message) => h("div.actions", {}, copyButton(message.text), timeStamp(message));
const thinkingHeading = () => [icon("spark"), h("b", {}, gettext("Thinking"))];

function toolStep(call, result) {
  const outcome = result?.parts.find((part) => part.type === "tool_result");
  const values = [...MAIN_ARGUMENTS.map((name) => call.arguments[name]), ...Object.values(call.arguments)];
  const gist = values.find((value) => typeof value === "string")?.slice(0, 200);
  const [mark, state] = !outcome
    ? [h("span.spinner"), gettext("Not finished")]
    : outcome.is_error
      ? [icon("alert"), gettext("Failed")]
      : [icon("check"), gettext("Done")];
  const heading = [mark, h("b", {}, call.name), h("span.unseen", {}, state), h("span.clipped", {}, gist)];
  const body = () => [
    argumentList(call.arguments),
    result && h("pre.output", { tabindex: 0 }, result.text),
    result && attachmentsOf(result),
  ];
  return fold(outcome?.is_error ? ".tool.failed" : ".tool", heading, body);
}

function request(message) {
  const bubble = message.text && h("div.bubble", {}, message.text);
  const note = message.queued && h("small", {}, gettext("Queued: the bot reads it at its next step"));
  const actions = h("div.actions", {}, timeStamp(message), message.text && copyButton(message.text));
  return h("article.message.user", { "aria-label": gettext("You") }, attachmentsOf(message), bubble, note, actions);
}

function answer(message, conversation, results) {
  const thinking = thinkingOf(message);
  const calls = message.parts.filter((part) => part.type === "tool_call");
  const content = () => [
    thinking && fold(".thinking", thinkingHeading(), () => thinking),
    message.text && markdown(message.text, conversation.id),
    attachmentsOf(message),
    ...calls.map((call) => toolStep(call, results.get(call.id))),
  ];
  if (message.excluded && !calls.length) {
    return h("article.message.step", {}, fold("", [icon("retry"), h("b", {}, gettext("Earlier answer"))], content));
  }
  if (calls.length) return h("article.message.step", {}, content());
  return h("article.message.assistant", { "aria-label": conversation.details.bot }, content(), answerActions(message));
}

function notice(message, conversation) {
  const approval = message.approval_details;
  if (approval) return h("article.message.step", {}, isPending(message) ? approvalCard(approval) : decidedApproval(approval));
  const text = message.text && markdown(message.text, conversation.id);
  if (message.failed) return h("article.message.notice.failed", {}, icon("alert"), text);
  return h(`article.message${text ? ".notice" : ".step"}`, {}, text, attachmentsOf(message));
}

/** `results` has the tool messages that answer this one's calls, by call id. */
export const messageRow = (message, conversation, results) =>
  ({ user: request, assistant: answer, notice })[message.role](message, conversation, results);

export const retryButton = (conversation) =>
  h("button.quiet.retry", { onclick: () => conversation.retry().catch(report) }, icon("retry"), gettext("Retry"));

/** A step as it streams. Its thinking is open until the answer starts, unless the reader chooses. */
export class LiveRow {
  #thought = h("div.fold-body", { tabindex: 0 });
  #chosen = false;

  constructor(conversationId) {
    this.prose = new GrowingMarkdown(conversationId);
    const summary = h("summary", { onclick: () => (this.#chosen = true) }, thinkingHeading(), icon("chevron"));
    this.thinking = h("details.fold.thinking", {}, summary, this.#thought);
    this.element = h("article.message.assistant.live", { "aria-busy": "true" }, this.thinking, this.prose.element);
  }

  get keptOpen() {
    return this.#chosen && this.thinking.open;
  }

  /** Turn into the stored answer's row. Building a long one again would freeze the page, and end a selection. */
  become(message, conversation) {
    this.show({ thinking: thinkingOf(message), text: message.text }, { isFinal: true });
    if (this.thinking.hidden) this.thinking.remove();
    this.element.classList.remove("live");
    this.element.append(answerActions(message));
    return Object.assign(this.element, { ariaBusy: null, ariaLabel: conversation.details.bot });
  }

  show({ thinking, text }, options) {
    this.thinking.hidden = !thinking;
    if (!this.#chosen) this.thinking.open = !text;
    const box = this.#thought;
    const shown = box.textContent;
    if (thinking !== shown) {
      const following = box.scrollHeight - box.scrollTop - box.clientHeight < 30;
      if (thinking.startsWith(shown)) box.append(thinking.slice(shown.length));
      else box.textContent = thinking;
      if (following) box.scrollTop = box.scrollHeight;
    }
    this.prose.show(text, options);
  }
}
