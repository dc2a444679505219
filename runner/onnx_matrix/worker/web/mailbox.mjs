/** Messages that wait, in order, for their one reader. */
export class Mailbox {
  #messages = [];
  #reader = null;

  put(message) {
    const reader = this.#reader;
    this.#reader = null;
    if (reader) {
      reader(message);
    } else {
      this.#messages.push(message);
    }
  }

  /** Resolve to the oldest message, once there is one. */
  async take() {
    if (this.#messages.length) {
      return this.#messages.shift();
    }
    return new Promise((resolve) => {
      this.#reader = resolve;
    });
  }
}
