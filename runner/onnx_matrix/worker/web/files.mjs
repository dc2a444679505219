// A job's files on the disk. A failure here is the machine's.

import { createHash } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { unavailable } from "./endings.mjs";

const NO_ROOM = ["ENOSPC", "EDQUOT", "EFBIG"];

export function filesOf(job) {
  return {
    readFile: (name) => attempt("read the model", () => readFileSync(join(dirname(job.model), name))),
    readBlob: (name) => attempt("read the inputs", () => readFileSync(join(job.blobs, name))),
    writeBlob: (bytes) => attempt("store the outputs", () => write(job.blobs, bytes)),
  };
}

function write(folder, bytes) {
  const name = createHash("sha256").update(bytes).digest("hex");
  const draft = join(folder, `.${name}.${process.pid}.part`);
  writeFileSync(draft, bytes);
  renameSync(draft, join(folder, name));
  return name;
}

function attempt(what, action) {
  try {
    return action();
  } catch (error) {
    const reason = NO_ROOM.includes(error.code) ? "disk-full" : "system-error";
    throw unavailable(reason, `Cannot ${what}: ${error.code ?? error.message}.`);
  }
}
