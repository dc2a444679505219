// A headless Chromium or Chrome, driven through a pipe. It exits by itself when that pipe closes.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

const FLAGS = [
  "--headless",
  "--remote-debugging-pipe",
  "--enable-unsafe-webgpu",
  "--no-first-run",
  "--no-startup-window",
  "--no-proxy-server",
  "--disable-background-networking",
  "--disable-breakpad",
  "--disable-component-update",
  "--disable-dev-shm-usage",
  "--disable-extensions",
  "--disable-quic",
  "--disable-sync",
  "--password-store=basic",
  "--use-mock-keychain",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const LINUX_GPU_FLAGS =
  process.platform === "linux" ? ["--enable-features=Vulkan", "--use-angle=vulkan"] : [];
export const ADAPTER_FLAGS = {
  hardware: ["--enable-gpu", ...LINUX_GPU_FLAGS],
  // A long shader is slow here, and no hang.
  swiftshader: ["--use-webgpu-adapter=swiftshader", "--disable-gpu-watchdog"],
};
const TYPES = { html: "text/html", js: "text/javascript", mjs: "text/javascript", wasm: "application/wasm" };
const MAX_LOG = 4000;

export class Browser {
  isAlive = true;
  /** Called when the newest page's process, or the browser's, has died. */
  onCrash = () => {};
  #process;
  #waiting = new Map();
  #count = 0;
  #targetId = null;
  #log = "";

  constructor(program, adapter, hasSandbox, scratch) {
    const home = mkdtempSync(join(scratch, "browser-"));
    const flags = [...FLAGS, ...ADAPTER_FLAGS[adapter], `--user-data-dir=${home}`];
    if (!hasSandbox) {
      flags.push("--no-sandbox");
    }
    // A killed browser leaves its temporary files. The path is relative, as a socket's must be short.
    const env = { ...process.env, TMPDIR: ".", XDG_CONFIG_HOME: home, XDG_CACHE_HOME: home };
    this.#process = spawn(program, flags, {
      cwd: home,
      env,
      stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"],
    });
    this.#process.on("error", (error) => this.#died(error.message));
    this.#process.on("exit", (code, signal) => this.#died(`It ended with ${signal ?? `code ${code}`}.`));
    const [, , errors, commands, answers] = this.#process.stdio;
    errors.on("data", (text) => {
      this.#log = (this.#log + text).slice(-MAX_LOG);
    });
    commands.on("error", () => {}); // "exit" reports it
    answers.on("error", () => {});
    let unread = "";
    answers.setEncoding("utf8").on("data", (text) => {
      const parts = (unread + text).split("\0");
      unread = parts.pop();
      for (const part of parts) {
        this.#receive(JSON.parse(part));
      }
    });
  }

  /** Send a command of the DevTools protocol, and resolve to its result. */
  call(method, params = {}) {
    const id = ++this.#count;
    return new Promise((resolve, reject) => {
      if (!this.isAlive) {
        throw new Error("The browser has ended.");
      }
      this.#waiting.set(id, { resolve, reject });
      this.#process.stdio[3].write(`${JSON.stringify({ id, method, params })}\0`);
    });
  }

  /** Open a page that shares nothing with any other. Resolve to the function that closes it. */
  async open(url) {
    this.#targetId = null;
    await this.call("Target.setDiscoverTargets", { discover: true });
    const { browserContextId } = await this.call("Target.createBrowserContext");
    this.#targetId = (await this.call("Target.createTarget", { url, browserContextId })).targetId;
    return () => this.call("Target.disposeBrowserContext", { browserContextId });
  }

  kill() {
    this.isAlive = false;
    this.#process.kill("SIGKILL");
  }

  #receive({ id, result, error, method, params }) {
    if (method === "Target.targetCrashed" && params.targetId === this.#targetId) {
      this.onCrash({ isPage: true, status: params.status });
    }
    const call = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (error) {
      call?.reject(new Error(error.message));
    } else {
      call?.resolve(result);
    }
  }

  #died(how) {
    this.isAlive = false;
    const status = `${how} ${this.#log.trim().split("\n").pop()}`.trim();
    for (const call of this.#waiting.values()) {
      call.reject(new Error(`The browser does not run. ${status}`));
    }
    this.onCrash({ isPage: false, status });
  }
}

/**
 * Serve a page that loads one of this folder's modules, on loopback, under a path that no other user can guess.
 *
 * `handle(area, name, body)` answers the page's own requests, at `AREA/NAME`.
 */
export async function servePage(module, handle) {
  const secret = randomUUID();
  const answer = async (request) => {
    const [, given, area, name = ""] = request.url.split("/").map(decodeURIComponent);
    if (given !== secret) {
      throw new Error("Not found");
    }
    if (area === "index.html") {
      return `<!doctype html><link rel="icon" href="data:,"><script type="module" src="${module}"></script>`;
    }
    if (/^\w+\.mjs$/.test(area)) {
      return readFileSync(new URL(area, import.meta.url));
    }
    const chunks = [];
    for await (const chunk of request) {
      chunks.push(chunk);
    }
    return handle(area, name, Buffer.concat(chunks));
  };
  const server = createServer(async (request, response) => {
    response.setHeader("Content-Type", TYPES[request.url.split(".").pop()] ?? "application/octet-stream");
    // Threads need these.
    response.setHeader("Cross-Origin-Opener-Policy", "same-origin");
    response.setHeader("Cross-Origin-Embedder-Policy", "require-corp");
    try {
      response.end(await answer(request));
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}/${secret}/index.html`, close };
}
