// A copy of the runtime's WebAssembly memory, which can be put back.

const PAGE = 65536;
// Most pages are empty. Those that are never written cost the system neither memory nor time.
const ZEROS = Buffer.alloc(PAGE);

export class Snapshot {
  #memory;
  #saved;

  /** `memory` is null where no runtime is loaded. */
  constructor(memory) {
    this.#memory = memory;
    this.#saved = this.#pages().map((page) => (page.equals(ZEROS) ? ZEROS : Buffer.from(page)));
  }

  /** Memory cannot shrink, and in a larger one a stray access would not trap. */
  canRestore() {
    return this.#memory?.buffer.byteLength === this.#saved.length * PAGE;
  }

  restore() {
    for (const [number, page] of this.#pages().entries()) {
      if (!page.equals(this.#saved[number])) {
        this.#saved[number].copy(page);
      }
    }
  }

  #pages() {
    const buffer = this.#memory?.buffer ?? new ArrayBuffer(0);
    const length = buffer.byteLength / PAGE;
    return Array.from({ length }, (_, number) => Buffer.from(buffer, number * PAGE, PAGE));
  }
}
