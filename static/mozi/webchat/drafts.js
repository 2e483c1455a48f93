// What has been typed and attached but not sent, kept in this browser for each conversation.
import { setup } from "./dom.js";

const PREFIX = `draft.${setup.person}.`;
const loaded = new Map();

class Draft {
  text = "";
  /** Attachments as the API describes them. One without an id is still being uploaded. */
  files = [];
  /** The client id of the last try at sending, and what was sent with it. */
  attempt = null;
  sending = false;
  problem = "";

  constructor(key) {
    Object.assign(this, JSON.parse(localStorage.getItem(key)), { key });
  }

  save() {
    const { text, attempt } = this;
    const files = this.files.filter((file) => file.id);
    try {
      if (text || files.length) localStorage.setItem(this.key, JSON.stringify({ text, files, attempt }));
      else localStorage.removeItem(this.key);
    } catch {
      // The storage is full; the draft lasts as long as the page.
    }
  }

  /** The same content keeps its id, so a message whose receipt was lost is not stored twice. */
  message() {
    const content = { text: this.text, attachments: this.files.map((file) => file.id) };
    if (this.attempt?.text !== content.text || `${this.attempt.attachments}` !== `${content.attachments}`) {
      this.attempt = { ...content, client_id: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    }
    this.save();
    return this.attempt;
  }

  /** Take out what the server has stored, and keep whatever was added since. */
  markSent(message) {
    if (this.attempt !== message) return;
    if (this.text.startsWith(message.text)) this.text = this.text.slice(message.text.length);
    this.files = this.files.filter((file) => !message.attachments.includes(file.id));
    Object.assign(this, { attempt: null, sending: false, problem: "" });
    this.save();
  }

  moveTo(conversationId) {
    localStorage.removeItem(this.key);
    loaded.delete(this.key);
    loaded.set((this.key = PREFIX + conversationId), this);
    this.save();
  }
}

export function draftOf(conversationId) {
  const key = PREFIX + (conversationId ?? "new");
  if (!loaded.has(key)) loaded.set(key, new Draft(key));
  return loaded.get(key);
}

export function forgetDrafts(conversationId = "") {
  for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX + conversationId)) localStorage.removeItem(key);
}
