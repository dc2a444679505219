/** In the page: run the check, and post how it ended. */
async function inPage() {
  const lines = [];
  const print = (...parts) => lines.push(parts.join(" "));
  const read = async (name) => new Uint8Array(await (await fetch(encodeURIComponent(name))).arrayBuffer());
  const result = { lines };
  try {
    result.lacksAdapter = !(await navigator.gpu.requestAdapter());
    // 1.17 and 1.18 call this, which Chrome has since removed.
    GPUAdapter.prototype.requestAdapterInfo ??= async function () {
      return this.info;
    };
    // A device's errors raise nothing.
    const requestDevice = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (descriptor) {
      const device = await requestDevice.call(this, descriptor);
      print("Adapter:", this.info.vendor, this.info.architecture);
      device.addEventListener("uncapturederror", (event) => {
        result.error ??= event.error.message;
      });
      return device;
    };
    globalThis.ort.env.wasm.wasmPaths = new URL("node_modules/onnxruntime-web/dist/", location.href).href;
    result.passed = await check(
      globalThis.ort,
      new URLSearchParams(location.search).get("model"),
      read,
      print,
    );
  } catch (error) {
    result.error = String(error);
    result.isAbort = error instanceof WebAssembly.RuntimeError;
  }
  await fetch("result", { method: "POST", body: JSON.stringify(result) });
}

/** Open the page in Chromium, or in the browser in CHROME, and return what it posts to the server. */
async function openPage(url, server, moreFlags) {
  const { spawn } = await import("node:child_process");
  const { once } = await import("node:events");
  const { mkdtemp, rm } = await import("node:fs/promises");
  const { tmpdir } = await import("node:os");
  const { join } = await import("node:path");

  const profile = await mkdtemp(join(tmpdir(), "repro-"));
  const flags = [
    "--headless",
    "--enable-unsafe-webgpu",
    "--remote-debugging-pipe", // the browser exits when this closes
    "--no-first-run",
    "--no-startup-window",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    `--user-data-dir=${profile}`,
  ];
  const stdio = ["ignore", "ignore", "ignore", "pipe", "pipe"];
  const settings = { stdio, cwd: profile, env: { ...process.env, TMPDIR: "." } };
  const browser = spawn(process.env.CHROME ?? "chromium", [...flags, ...moreFlags], settings);
  // Not as an argument, where other users could read the address.
  const command = { id: 1, method: "Target.createTarget", params: { url } };
  browser.stdio[3].on("error", () => {}).write(`${JSON.stringify(command)}\0`);
  const early = { lines: [], error: "The browser ended early.", endedEarly: true };
  const ended = once(browser, "exit").then(() => [early]);
  const [result] = await Promise.race([once(server, "result"), ended]);
  browser.kill("SIGKILL");
  await ended;
  await rm(profile, { recursive: true, force: true, maxRetries: 10 });
  if (result.endedEarly && !moreFlags.includes("--no-sandbox")) {
    // The sandbox starts neither as root nor in most containers.
    return openPage(url, server, [...moreFlags, "--no-sandbox"]);
  }
  return result;
}

/** Under Node: serve this folder on loopback, and run the page on a GPU, or else on SwiftShader. */
async function underNode() {
  const { randomUUID } = await import("node:crypto");
  const { once } = await import("node:events");
  const { readFile } = await import("node:fs/promises");
  const { createServer } = await import("node:http");
  const { basename, dirname, join } = await import("node:path");
  const { json } = await import("node:stream/consumers");
  const { fileURLToPath } = await import("node:url");

  const script = fileURLToPath(import.meta.url);
  const root = `/${randomUUID()}/`;
  const page = `<script src="node_modules/onnxruntime-web/dist/ort.webgpu.min.js"></script>
    <script type="module" src="${basename(script)}"></script>`;
  const types = {
    html: "text/html",
    js: "text/javascript",
    mjs: "text/javascript",
    wasm: "application/wasm",
  };
  const server = createServer(async (request, response) => {
    try {
      const path = decodeURIComponent(request.url.split("?")[0]);
      const name = path.slice(root.length);
      if (!path.startsWith(root) || name.split(/[/\\]/).includes("..")) {
        throw new Error("Not found");
      }
      if (name === "result") {
        server.emit("result", await json(request));
      }
      response.setHeader("Content-Type", types[name.split(".").pop()] ?? "application/octet-stream");
      response.setHeader("Cross-Origin-Opener-Policy", "same-origin");
      response.setHeader("Cross-Origin-Embedder-Policy", "require-corp");
      response.end(name === "index.html" ? page : await readFile(join(dirname(script), name)));
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = encodeURIComponent(process.argv[2] ?? "model.onnx");
  const url = `http://127.0.0.1:${server.address().port}${root}index.html?model=${model}`;
  let result = { lacksAdapter: true };
  if (process.env.WEBGPU_ADAPTER !== "swiftshader") {
    const onLinux = process.platform === "linux" ? ["--enable-features=Vulkan", "--use-angle=vulkan"] : [];
    result = await openPage(url, server, ["--enable-gpu", ...onLinux]);
  }
  if (result.lacksAdapter) {
    result = await openPage(url, server, ["--use-webgpu-adapter=swiftshader"]);
  }
  server.close().closeAllConnections();
  console.log(result.lines.join("\n"));
  if (result.error) {
    throw result.isAbort ? new WebAssembly.RuntimeError(result.error) : new Error(result.error);
  }
  process.exitCode = result.passed ? 0 : 1;
}

await (globalThis.window ? inPage() : underNode());
