// The runtime's WebAssembly memory, which its JavaScript keeps to itself.

const WORD = 4;
// The largest of the runtime's exceptions has its message within this many words.
const EXCEPTION_WORDS = 17;
const MAX_MESSAGE = 8000;

/** Watches WebAssembly from before the runtime is loaded. */
export class Heap {
  memory = null;
  /** The bytes that the memory may grow to; 0 for no limit. */
  limit = 0;
  /** Whether the last attempt to grow the memory passed `limit`. */
  passedLimit = false;

  constructor() {
    this.#watchInstances("instantiate");
    this.#watchInstances("instantiateStreaming");
    this.#watchGrowth();
  }

  /** Return the message of the C++ exception at this address, or nothing if it cannot be read. */
  messageAt(address) {
    const bytes = new Uint8Array(this.memory?.buffer ?? 0);
    if (address + EXCEPTION_WORDS * WORD > bytes.length) {
      return "";
    }
    const words = new DataView(bytes.buffer, address);
    // Word 1 leads to a bare message or a source file's name. The full message holds that text.
    const part = textAt(bytes, words.getUint32(WORD, true));
    let message = part;
    for (let word = 2; word < EXCEPTION_WORDS; word++) {
      const text = textAt(bytes, words.getUint32(word * WORD, true));
      if (text.includes(part) && text.length > message.length) {
        message = text;
      }
    }
    return message;
  }

  #watchInstances(name) {
    const instantiate = WebAssembly[name];
    WebAssembly[name] = async (source, imports) => {
      const made = await instantiate(source, imports);
      // A build with threads imports its memory, and any other exports it.
      const tables = [...Object.values(imports ?? {}), (made.instance ?? made).exports];
      const members = tables.flatMap(Object.values);
      this.memory = members.find((member) => member instanceof WebAssembly.Memory) ?? this.memory;
      return made;
    };
  }

  #watchGrowth() {
    const heap = this;
    const grow = WebAssembly.Memory.prototype.grow;
    WebAssembly.Memory.prototype.grow = function (pages) {
      heap.passedLimit = heap.limit > 0 && this.buffer.byteLength + pages * 65536 > heap.limit;
      if (heap.passedLimit) {
        throw new RangeError("The job's memory limit");
      }
      return grow.call(this, pages);
    };
  }
}

/** Return the C string at this address, or nothing if the bytes there are no text. */
function textAt(bytes, address) {
  const window = bytes.slice(address, address + MAX_MESSAGE);
  const end = window.indexOf(0);
  const text = new TextDecoder().decode(end < 0 ? window : window.subarray(0, end));
  const isText = address > 0 && !/[^\P{Cc}\n\r\t]|\ufffd/u.test(text);
  return isText ? text : "";
}
