// One open conversation. Stored messages are the truth; the socket adds the step that is being written, and
// says when to fetch. Events: stored, streamed, ended, moved, gone.
import { api, coalesced, get, pause } from "./api.js";
import { Socket } from "./socket.js";

const PAGE = 40;
const MAX_PAGE = 1000;
const RECEIPT_MILLISECONDS = 2000;
const QUIET_MILLISECONDS = 3000;

export const thinkingOf = (message) =>
  message.parts.filter((part) => part.type === "thinking").map((part) => part.text).join("\n\n");
export const isPending = (message) => message.approval_details?.state === "pending";

export class Conversation extends EventTarget {
  /** As the API describes it; null until loaded. */
  details = null;
  messages = [];
  /** How many earlier messages are not loaded. */
  start = 0;
  /** Streamed steps, {turn, thinking, text, ended}. One that has ended stays until its message is here. */
  steps = [];
  unreachable = false;
  #position = { turn: null, seq: 0 };
  #heardAt = 0;
  #repeatedAt = -Infinity;
  #loadingEarlier = false;
  #sentCommand = false;
  #closed = false;
  #fetching = false;
  #onReceipt = () => {};
  #socket;
  #timer;

  constructor(id, details = null) {
    super();
    Object.assign(this, { id, details, path: `conversations/${id}` });
    this.#socket = new Socket(id, { onEvent: (event) => this.#receive(event), onOpen: this.sync, onDrop: this.sync });
    this.#timer = setInterval(() => this.#pollIfQuiet(), 1000);
    this.sync();
  }

  close() {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#socket.close();
  }

  get isBusy() {
    return Boolean(this.details) && this.details.state !== "idle";
  }

  /** The streamed steps that no stored message shows yet. */
  get unstoredSteps() {
    const last = this.messages.findLast((message) => message.role === "assistant");
    const isStored = (step) =>
      last?.turn === step.turn && last.text.startsWith(step.text) && thinkingOf(last).startsWith(step.thinking);
    return this.steps.filter((step) => (step.text || step.thinking) && !isStored(step));
  }

  /** The client id makes it safe to try again when the answer to a try was lost. */
  async send(message) {
    await Promise.race([this.#socket.tried, pause(1000)]); // a command's outcome comes only through the socket
    this.#sentCommand = /^\s*[/／]/.test(message.text);
    if (!this.#sentCommand && (await this.#sendBySocket(message))) return;
    if (this.#sentCommand) setTimeout(this.sync, 400); // its receipt comes only once it has run
    for (let tries = 1; ; tries++) {
      try {
        await api("POST", `${this.path}/messages`, message);
        this.#heardAt = performance.now();
        return void this.sync();
      } catch (error) {
        if (tries === 3 || (error.status && error.status < 500)) throw error;
        await pause(500 * tries);
      }
    }
  }

  /** Cheaper than a request. Whatever goes wrong here, a refusal too, is then found out by one. */
  async #sendBySocket(message) {
    if (!this.#socket.isOpen) return false;
    const wasSettled = this.details?.title && !this.isBusy;
    const receipt = new Promise((resolve) => (this.#onReceipt = resolve));
    this.#socket.send({ type: "message", ...message, receipt: true });
    const stored = await Promise.race([receipt, pause(RECEIPT_MILLISECONDS)]);
    if (!stored || stored.client_id !== message.client_id) return false;
    this.#heardAt = performance.now();
    const isKnown = this.messages.some(({ id }) => id === stored.id);
    if (wasSettled && stored.turn && !isKnown) this.#add(stored, { state: "running" });
    else this.sync();
    return true;
  }

  /** Take a message from the socket, unless a fetch is under way that might not have it. */
  #add(message, details) {
    if (this.#fetching) return this.sync();
    this.messages = [...this.messages, message];
    this.details = { ...this.details, ...details };
    this.steps = this.steps.filter((step) => !step.ended);
    this.#emit("stored");
  }

  /** The answer of a turn with one step is what was streamed. */
  #addAnswer({ stored, text, turn }) {
    const request = this.messages.at(-1);
    const step = this.steps.at(-1);
    if (request?.role !== "user" || request.turn !== turn || step?.text.trim() !== text.trim()) return this.sync();
    const parts = step.thinking ? [{ type: "thinking", text: step.thinking }] : [];
    const answer = { ...request, id: stored.id, role: "assistant", text, parts, client_id: null, created_at: stored.at };
    this.#add(answer, { state: "idle", unread: true, updated_at: stored.at });
  }

  markRead() {
    this.details.unread = false; // if this is lost, the next fetch finds it unread, and it is sent again
    if (this.#socket.isOpen) this.#socket.send({ type: "read" });
    else api("PATCH", this.path, { unread: false }).catch(() => {});
  }

  stop = () => api("POST", `${this.path}/stop`).then(this.sync);
  retry = () => api("POST", `${this.path}/retry`).then(this.sync);
  change = (fields) => api("PATCH", this.path, fields).then(this.sync);

  sync = coalesced(async () => {
    if (this.#closed) return;
    const began = performance.now();
    const ended = this.steps.filter((step) => step.ended);
    this.#fetching = true;
    try {
      this.details = await this.#fetchLatest();
      this.unreachable = false;
      this.steps = this.steps.filter((step) => !ended.includes(step));
      if (!this.isBusy && this.#heardAt < began) this.steps = [];
    } catch (error) {
      if (error.status === 404) return this.#emit("gone");
      this.unreachable = true;
    } finally {
      this.#fetching = false;
    }
    this.#emit("stored");
  });

  /** Fetch from the first message that may have changed: a queued one, a question, or an answer to retry. */
  async #fetchLatest() {
    const settled = this.messages.filter((message) => !message.queued);
    const anchor =
      settled.find(isPending) ?? settled.findLast((message) => message.role === "assistant") ?? settled.at(-1);
    if (anchor) {
      const offset = this.start + this.messages.indexOf(anchor);
      const page = await get(`${this.path}/messages`, { offset, limit: MAX_PAGE });
      if (page.items[0]?.id === anchor.id && offset + page.items.length >= page.count) {
        this.messages = [...this.messages.slice(0, offset - this.start), ...page.items];
        return page.conversation;
      }
    }
    const page = await get(`${this.path}/messages`, { offset: -PAGE, limit: PAGE });
    this.messages = page.items;
    this.start = Math.max(0, page.count - PAGE);
    return page.conversation;
  }

  async loadEarlier() {
    const end = this.start;
    if (!end || this.#loadingEarlier) return;
    this.#loadingEarlier = true;
    try {
      const offset = Math.max(0, end - PAGE);
      const page = await get(`${this.path}/messages`, { offset, limit: end - offset });
      if (this.start !== end) return;
      this.messages = [...page.items, ...this.messages];
      this.start = offset;
    } finally {
      this.#loadingEarlier = false;
    }
    this.#emit("stored");
  }

  #receive(event) {
    if (event.type === "delta" || event.type === "reasoning") return this.#grow(event);
    if (event.type === "receipt" || event.refused) return this.#onReceipt(event.message);
    if (event.seq !== undefined) this.#position = event;
    if (event.type === "reset") {
      // Not drawn at once: after a repeat the same text follows, and the page must not jump.
      for (const step of this.steps) if (!step.ended) step.text = step.thinking = "";
    } else if (event.command) {
      // Other tabs hear this too, and stay where they are.
      if (event.conversation && this.#sentCommand) this.#emit("moved", event.conversation);
      this.#sentCommand = false;
    } else if (["tool_call", "tool_result", "done", "error"].includes(event.type)) {
      for (const step of this.steps) step.ended = true;
      if (event.seq === undefined) this.#emit("ended", event);
    }
    if (event.type === "reset") setTimeout(this.sync, 200);
    else if (event.stored) this.#addAnswer(event);
    else this.sync();
  }

  #grow(event) {
    // The texts of a repeat carry the number of its reset.
    const sameTurn = event.turn === this.#position.turn;
    const ahead = event.seq - (sameTurn ? this.#position.seq : 0);
    if (ahead !== 0 && ahead !== 1) return this.#catchUp();
    this.#position = event;
    this.#heardAt = performance.now();
    let step = this.steps.at(-1);
    if (!step || step.ended || step.turn !== event.turn) {
      for (const earlier of this.steps) earlier.ended = true;
      this.steps.push((step = { turn: event.turn, thinking: "", text: "", ended: false }));
    }
    step[event.type === "delta" ? "text" : "thinking"] += event.text;
    // Another tab, or a job, may have started it.
    if (!sameTurn && !this.messages.some((message) => message.turn === event.turn)) this.sync();
    this.#emit("streamed");
  }

  #catchUp() {
    if (performance.now() - this.#repeatedAt < 500) return;
    this.#repeatedAt = performance.now();
    this.#socket.send({ type: "repeat" });
    this.sync();
  }

  #pollIfQuiet() {
    const expectsMore = this.unreachable || this.steps.length || (this.isBusy && this.details.state !== "waiting");
    if (expectsMore && performance.now() - Math.max(this.#heardAt, this.#repeatedAt) > QUIET_MILLISECONDS) this.#catchUp();
  }

  #emit(type, detail) {
    if (!this.#closed) this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
