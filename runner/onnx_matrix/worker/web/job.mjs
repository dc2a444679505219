// What a job's process does: load the runtime, and then do each job that `processes.mjs` sends.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import { endingOf } from "./endings.mjs";
import { filesOf } from "./files.mjs";
import { Heap } from "./heap.mjs";
import { Mailbox } from "./mailbox.mjs";
import { Runs } from "./runs.mjs";
import { Snapshot } from "./snapshot.mjs";

// A serialised model: y = Relu(x), on one float.
const RELU =
  "08073a350a0e0a0178120179220452656c753a001201675a0f0a0178120a0a0808011204" +
  "0a020801620f0a0179120a0a08080112040a02080142040a00100d";

const order = JSON.parse(process.argv[2]);
const heap = new Heap();
const messages = new Mailbox();
let ort = null;
let runs = null;

/** Send a message, and wait until it has left: the next run may never return. */
function report(message) {
  return new Promise((resolve) => process.send(message, resolve));
}

/** Load the runtime, and have it build its tables of operators, so that no job has to. */
async function load() {
  delete globalThis.fetch; // 1.12 would fetch its binary by a path, which is no URL
  if (order.kind !== "timed") {
    // V8 would check every function, and spend seconds on optimising code that only starts the runtime.
    setFlagsFromString("--wasm-lazy-validation");
    setFlagsFromString("--wasm-tiering-budget=100000000");
  }
  ort = createRequire(import.meta.url)(order.folder);
  ort.env.wasm.numThreads = order.threads || undefined;
  const model = new Uint8Array(Buffer.from(RELU, "hex"));
  const session = await ort.InferenceSession.create(model, { executionProviders: ["wasm"] });
  await session.handler.dispose();
}

async function perform(job) {
  if (job.kind === "script") {
    const { runScript } = await import("./script.mjs");
    return runScript(job, order);
  }
  if (job.kind === "timed") {
    const { timeModel } = await import("./timed_job.mjs");
    return timeModel(runs, messages);
  }
  await runs.open();
  if (job.kind === "run") {
    await runs.runAll();
  }
  await runs.close();
  return runs.success({ provider: "CPUExecutionProvider" });
}

function reportFailure(error) {
  const ending = runs ? runs.failure(error) : endingOf(error, String(error));
  return report({ kind: "ending", ending });
}

/** Return the job's ending. An error that the runtime's JavaScript raised need not end a batch's process. */
async function attempt(job) {
  try {
    return await perform(job);
  } catch (error) {
    // Whatever else is thrown has come through the compiled code, and left its stack as it was then.
    const isOrderly = error instanceof Error && !(error instanceof WebAssembly.RuntimeError);
    if (job.packedModel === undefined || !isOrderly || error instanceof RangeError) {
      throw error;
    }
    return runs.failure(error);
  }
}

async function serve() {
  if (order.kind !== "script") {
    await load();
  }
  // Between calls, all that the compiled runtime remembers is in its memory.
  const pristine = new Snapshot(heap.memory);
  await report({ kind: "loaded", version: ort?.env.versions?.web ?? order.version });
  for (;;) {
    const job = await messages.take();
    const log = () => readFileSync(order.logFile, "utf8");
    runs = new Runs(ort, heap, job, { ...filesOf(job), report, log });
    const ending = await attempt(job);
    const isClean = order.threads === 1 && pristine.canRestore();
    await report({ kind: "ending", ending, isClean });
    if (isClean) {
      pristine.restore();
    }
  }
}

process.on("message", (message) => messages.put(message));
process.on("disconnect", () => process.exit());
process.on("uncaughtException", reportFailure);
serve().catch(reportFailure);
