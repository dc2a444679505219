// Runs each job in a new page, which a batch's models share.
// Pages share the browser's GPU process, so a failure ends the browser too.

import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { Browser, servePage } from "./browser.mjs";
import { Failure, failure, unavailable } from "./endings.mjs";
import { filesOf } from "./files.mjs";
import { Mailbox } from "./mailbox.mjs";

// The host has looked at the browser, and keeps outcomes under what it found.
const { CHROME, BROWSER_SANDBOX, WEBGPU_ADAPTER, WEBGPU_ADAPTER_NAME } = process.env;

export class Pages {
  #scratch;
  #release;
  #browser = null;
  /** The page that waits for a batch's next model. */
  #kept = null;

  constructor(config, release) {
    this.#scratch = config.scratch;
    this.#release = release;
  }

  /** Start the browser, and return the runtime's version. */
  async start() {
    const { dist, version } = this.#release;
    if (!existsSync(join(dist, "ort.webgpu.min.js"))) {
      throw new Error("This release has no WebGPU build. The first with one is 1.15.0.");
    }
    await this.#ensureBrowser();
    return version;
  }

  /** Start a job, and return its task. */
  async begin(job) {
    if (job.kind === "timed") {
      throw unavailable("no-such-option", "A browser's runs are not timed.");
    }
    const opened = this.#kept?.browser.isAlive ? this.#kept : await this.#open();
    this.#kept = null;
    const { page, close } = opened;
    page.give(job);
    return {
      messages: page.messages,
      log: () => page.log,
      end: async (isClean) => {
        if (isClean && job.packedModel !== undefined) {
          this.#kept = opened;
        } else {
          await close(isClean);
        }
      },
    };
  }

  /** Close the page that a batch has used. */
  async endBatch() {
    await this.#kept?.close(true);
    this.#kept = null;
  }

  async #open() {
    await this.endBatch();
    const browser = await this.#ensureBrowser();
    const page = new Page(this.#release.dist);
    const server = await servePage("page.mjs", (...request) => page.answer(...request));
    browser.onCrash = (crash) => page.messages.put({ kind: "ending", ending: endingOfCrash(crash) });
    const closePage = await browser.open(server.url);
    const close = async (isClean) => {
      server.close();
      if (isClean) {
        await closePage().catch(() => browser.kill());
      } else {
        browser.kill();
      }
    };
    return { browser, page, close };
  }

  close() {
    this.#browser?.kill();
  }

  async #ensureBrowser() {
    if (!this.#browser?.isAlive) {
      this.#browser = new Browser(CHROME, WEBGPU_ADAPTER, BROWSER_SANDBOX !== "off", this.#scratch);
      await this.#browser.call("Browser.getVersion");
    }
    return this.#browser;
  }
}

/** The worker's end of one page. */
class Page {
  messages = new Mailbox();
  log = "";
  #job;
  #jobs = new Mailbox();
  #dist;

  constructor(dist) {
    this.#dist = dist;
  }

  give(job) {
    this.log = "";
    this.#job = job;
    this.#jobs.put(JSON.stringify({ ...job, adapter: WEBGPU_ADAPTER_NAME }));
  }

  answer(area, name, body) {
    try {
      return this.#contentOf(area, name, body);
    } catch (error) {
      if (error instanceof Failure) {
        this.messages.put({ kind: "ending", ending: error.ending });
      }
      throw error;
    }
  }

  #contentOf(area, name, body) {
    if (area === "job") {
      return this.#jobs.take();
    }
    const job = this.#job;
    const files = filesOf(job);
    if (area === "dist") {
      return readFileSync(join(this.#dist, basename(name)));
    }
    if (area === "file" && [job.modelName, ...job.external_files].includes(name)) {
      return files.readFile(name);
    }
    if (area === "blob") {
      return files.readBlob(String(body));
    }
    if (area === "output") {
      return files.writeBlob(body);
    }
    if (area === "message") {
      const message = JSON.parse(body);
      this.log = message.log ?? this.log;
      this.messages.put(message);
      return "";
    }
    throw new Error("Not found");
  }
}

function endingOfCrash({ isPage, status }) {
  if (isPage && /oom|memory/.test(status)) {
    return failure("crash", "out-of-memory", "The page ran out of memory.");
  }
  if (isPage && status === "crashed") {
    return failure("crash", "exited", "The page crashed.");
  }
  return failure("unavailable", "worker-failed", `The browser failed during the job: ${status}`);
}
