// The installed release of onnxruntime-web, and what is known of ONNX Runtime's names and words.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The Python worker's tables. A test keeps the two alike. */
export const TABLES = JSON.parse(readFileSync(new URL("tables.json", import.meta.url)));

export class Release {
  #found = new Map();

  constructor(site) {
    this.folder = join(site, "node_modules", "onnxruntime-web");
    this.dist = join(this.folder, "dist");
    this.version = JSON.parse(readFileSync(join(this.folder, "package.json"))).version;
  }

  isAtLeast([major, minor]) {
    const [ownMajor, ownMinor] = this.version.split(".").map(Number);
    return ownMajor > major || (ownMajor === major && ownMinor >= minor);
  }

  /** Whether one of the release's binaries holds this C string. */
  holds(text) {
    if (!this.#found.has(text)) {
      const binaries = readdirSync(this.dist).filter((name) => /^ort-wasm-simd-threaded.*\.wasm$/.test(name));
      const isThere = binaries.some((name) => readFileSync(join(this.dist, name)).includes(`${text}\0`));
      this.#found.set(text, isThere);
    }
    return this.#found.get(text);
  }
}
