// Runs jobs in child processes under Node.
//
// Node cannot fork, and a new process must compile the runtime again. So a process takes the next job if its
// last one went well and it has put the runtime's memory back as it was before any job.

import { fork } from "node:child_process";
import { closeSync, openSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { failure, unavailable } from "./endings.mjs";
import { Mailbox } from "./mailbox.mjs";

export class Processes {
  #config;
  #release;
  #idle = null;
  #running = new Set();
  #count = 0;

  constructor(config, release) {
    this.#config = config;
    this.#release = release;
  }

  /** Load the runtime, and return its version. */
  async start() {
    this.#idle = this.#spawn({ threads: 1 });
    return this.#idle.loaded;
  }

  /** Start a job, and return its task. */
  async begin(job) {
    const canShare = job.threads === 1 && ["run", "optimizers"].includes(job.kind) && this.#config.fork;
    let child = null;
    if (canShare && this.#idle?.isAlive) {
      child = this.#idle;
      this.#idle = null;
    }
    child ??= this.#spawn({ threads: job.threads, kind: job.kind });
    await child.loaded;
    child.clearLog();
    child.send(job);
    return {
      messages: child.messages,
      log: () => child.log(),
      suspend: () => child.signal("SIGSTOP"),
      resume: (turn) => {
        child.signal("SIGCONT");
        child.send(turn);
      },
      end: (isClean) => {
        if (isClean && canShare) {
          this.#idle = child;
        } else {
          this.#running.delete(child);
          child.kill();
        }
      },
    };
  }

  close() {
    for (const child of this.#running) {
      child.kill();
    }
  }

  #spawn(order) {
    const { site, scratch } = this.#config;
    const logFile = join(scratch, `job-${this.#count++}.log`);
    const { folder, version } = this.#release;
    const child = new Child({ ...order, site, scratch, folder, version, logFile });
    this.#running.add(child);
    return child;
  }
}

class Child {
  messages = new Mailbox();
  isAlive = true;
  #process;
  #logFile;

  constructor(order) {
    this.#logFile = order.logFile;
    const log = openSync(order.logFile, "a");
    const settings = { stdio: ["ignore", log, log, "ipc"] };
    this.#process = fork(new URL("job.mjs", import.meta.url), [JSON.stringify(order)], settings);
    closeSync(log);
    this.#process.on("message", (message) => this.messages.put(message));
    this.#process.on("close", (code, signal) => this.#died(endingOfExit(code, signal)));
    this.#process.on("error", (error) => this.#died(failure("unavailable", "worker-failed", error.message)));
    /** Resolves to the runtime's version. */
    this.loaded = this.#waitUntilLoaded();
  }

  send(message) {
    this.#process.send(message);
  }

  /** Stop or continue the process. Windows has no signals for that. */
  signal(name) {
    if (process.platform !== "win32") {
      this.#process.kill(name);
    }
  }

  kill() {
    this.#process.kill("SIGKILL");
    this.#process.once("close", () => rmSync(this.#logFile, { force: true }));
  }

  log() {
    return readFileSync(this.#logFile, "utf8");
  }

  clearLog() {
    truncateSync(this.#logFile);
  }

  async #waitUntilLoaded() {
    const first = await this.messages.take();
    if (first.kind !== "loaded") {
      this.kill();
      throw unavailable("worker-failed", `The runtime does not load under Node: ${first.ending.detail}`);
    }
    return first.version;
  }

  #died(ending) {
    this.isAlive = false;
    this.messages.put({ kind: "ending", ending });
  }
}

function endingOfExit(code, signal) {
  if (signal === "SIGKILL") {
    const detail = "Killed by the system (SIGKILL), which is how it ends a process when memory runs out.";
    return failure("crash", "out-of-memory", detail);
  }
  if (signal) {
    return { ...failure("crash", "signal", `Died of ${signal}.`), signal };
  }
  return failure("crash", "exited", `Ended its process with exit code ${code}.`);
}
