// A conversation's socket, which reconnects until it is closed.
export class Socket {
  #socket;
  #timer;
  #failures = 0;

  constructor(conversationId, { onEvent, onOpen, onDrop }) {
    const address = `${location.origin.replace("http", "ws")}/ws/conversations/${conversationId}`;
    /** Resolves once the first attempt has succeeded or failed. */
    this.tried = new Promise((resolve) => {
      const connect = () => {
        this.#socket = new WebSocket(address);
        this.#socket.onmessage = ({ data }) => onEvent(JSON.parse(data));
        this.#socket.onopen = () => {
          this.#failures = 0;
          resolve();
          onOpen();
        };
        this.#socket.onclose = () => {
          // At random, so that a restarted server does not meet everyone at once.
          this.#timer = setTimeout(connect, Math.min(300 * 2 ** this.#failures++, 10_000) * (0.5 + Math.random() / 2));
          resolve();
          onDrop();
        };
      };
      connect();
    });
  }

  get isOpen() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  send(frame) {
    if (this.isOpen) this.#socket.send(JSON.stringify(frame));
  }

  close() {
    clearTimeout(this.#timer);
    this.#socket.onclose = this.#socket.onmessage = this.#socket.onopen = null;
    this.#socket.close();
  }
}
