// A job's files on the disk. A failure here is the machine's.

import { createHash } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { unavailable } from "./endings.mjs";

const NO_ROOM = ["ENOSPC", "EDQUOT", "EFBIG"];
// A batch's models are small, so a larger output is wrong. It is cut short, and its shape tells.
const MAX_INLINE_BYTES = 1 << 22;

export function filesOf(job) {
  if (job.packedModel !== undefined) {
    // A model of a batch has no files: everything is in base64.
    return {
      readFile: () => Buffer.from(job.packedModel, "base64"),
      readBlob: (text) => Buffer.from(text, "base64"),
      writeBlob: (bytes) => Buffer.from(bytes.subarray(0, MAX_INLINE_BYTES)).toString("base64"),
    };
  }
  return {
    readFile: (name) => attempt("read the model", () => readFileSync(join(dirname(job.model), name))),
    readBlob: (name) => attempt("read the inputs", () => readFileSync(join(job.blobs, basename(name)))),
    writeBlob: (bytes) => attempt("store the outputs", () => write(job.blobs, bytes)),
  };
}

/** Return the lines of a batch's pack. */
export function linesOfPack(job) {
  return attempt("read the batch", () => readFileSync(job.model, "utf8")).split("\n");
}

function write(folder, bytes) {
  const name = createHash("sha256").update(bytes).digest("hex");
  const path = join(folder, name);
  // ext4 flushes a file to the disk when it is renamed over another, which takes longer than a small job.
  if (!holds(path, bytes)) {
    const draft = join(folder, `.${name}.${process.pid}.part`);
    writeFileSync(draft, bytes);
    renameSync(draft, path);
  }
  return name;
}

/** Whether the file has exactly these bytes. A power cut can leave it at full size and wrong. */
function holds(path, bytes) {
  try {
    return readFileSync(path).equals(bytes);
  } catch {
    return false;
  }
}

function attempt(what, action) {
  try {
    return action();
  } catch (error) {
    const reason = NO_ROOM.includes(error.code) ? "disk-full" : "system-error";
    throw unavailable(reason, `Cannot ${what}: ${error.code ?? error.message}.`);
  }
}
