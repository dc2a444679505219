// The worker for ONNX Runtime Web. It speaks docs/protocol.md, and runs no model itself.

import { machine, release as systemRelease, type } from "node:os";
import { createInterface } from "node:readline";
import { endingOfOwn, failure } from "./endings.mjs";
import { Mailbox } from "./mailbox.mjs";
import { prepare } from "./options.mjs";
import { Processes } from "./processes.mjs";
import { Release } from "./release.mjs";
import { isRefusal, optimizersIn } from "./words.mjs";

const PROTOCOL = 1;
const MAX_LOG = 8000;
const MAX_TIMER_MS = 2 ** 31 - 1;

const config = JSON.parse(process.argv[2]);
const fromHost = new Mailbox();
const release = new Release(config.site);
const provider = config.adapter === "ort-webgpu" ? "webgpu" : "wasm";
const processes = new Processes(config, release);
const pages = provider === "webgpu" ? new (await import("./pages.mjs")).Pages(config, release) : null;

function send(message) {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}

function quit(code) {
  processes.close();
  pages?.close();
  process.exit(code);
}

/** Start the job, pass on the turns of a timed one, and return its reply with the whole log. */
async function supervise(job) {
  const place = pages && job.kind !== "script" ? pages : processes;
  const task = await place.begin(job);
  const began = performance.now();
  const late = { kind: "ending", ending: failure("timeout", "timeout", `No answer in ${job.timeout} s.`) };
  const timer = setTimeout(() => task.messages.put(late), Math.min(job.timeout * 1000, MAX_TIMER_MS));
  const outputs = [];
  let firstSeconds = 0;
  let message = await task.messages.take();
  while (message.kind !== "ending") {
    if (message.kind === "outputs") {
      outputs.push(message.outputs);
      if (outputs.length === 1) {
        // The runs after the first have the limit again.
        firstSeconds = (performance.now() - began) / 1000;
        timer.refresh();
      }
    } else {
      task.suspend();
      send(message);
      task.resume(await fromHost.take());
    }
    message = await task.messages.take();
  }
  clearTimeout(timer);
  const seconds = (performance.now() - began) / 1000;
  const log = task.log();
  await task.end(Boolean(message.isClean));
  const { ending } = message;
  const counted = ending.state === "unavailable" ? [] : outputs;
  const ran = { ...job.ran, ...ending.ran };
  const first = outputs.length > 1 ? firstSeconds : 0;
  return { ...ending, ran, outputs: counted, log, seconds, first_seconds: first };
}

function refuses(reply) {
  return reply.state === "unsupported" || (reply.state === "error" && isRefusal(reply.detail));
}

/** Whether the error is a refusal that no optimizer caused: one comes with optimisation off too. */
async function lacksSupport(job, reply) {
  if (job.kind !== "run" || reply.state !== "error" || !refuses(reply)) {
    return false;
  }
  if (job.options.opt === "disable") {
    return true;
  }
  const unoptimised = { ...job, options: { ...job.options, opt: "disable" } };
  return refuses(await supervise(prepare(unoptimised, release, provider)));
}

async function answer(job) {
  if (job.kind === "batch") {
    const { runBatch } = await import("./batch.mjs");
    const reply = await runBatch(job, (member) => answer(member).catch(endingOfOwn));
    await pages?.endBatch();
    return reply;
  }
  const reply = await supervise(prepare(job, release, provider));
  if (job.kind === "optimizers" && reply.state !== "unavailable") {
    // The log serves even if the model did not load.
    return { state: "ok", answer: optimizersIn(reply.log), log: "", seconds: reply.seconds };
  }
  const trimmed = { ...reply, log: reply.log.slice(-MAX_LOG) };
  if (await lacksSupport(job, reply)) {
    return { ...trimmed, state: "unsupported", reason: "unsupported" };
  }
  return trimmed;
}

const lines = createInterface({ input: process.stdin });
lines.on("line", (line) => fromHost.put(JSON.parse(line)));
lines.on("close", () => quit(0));
process.stdout.on("error", () => quit(0));

try {
  const version = await (pages ?? processes).start();
  const system = `${type().replace("_NT", "")} ${systemRelease()}`;
  process.stdout.write("\n");
  send({ kind: "ready", protocol: PROTOCOL, ran: { version, machine: machine(), system } });
} catch (error) {
  console.error(error.message);
  quit(1);
}
for (;;) {
  const job = await fromHost.take();
  send({ kind: "reply", ...(await answer(job).catch(endingOfOwn)) });
}
