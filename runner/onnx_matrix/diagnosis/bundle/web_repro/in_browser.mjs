/** In the page: run the check, and post how it ended. */
async function inPage() {
  const lines = [];
  const print = (...parts) => lines.push(parts.join(" "));
  const read = async (name) => new Uint8Array(await (await fetch(encodeURIComponent(name))).arrayBuffer());
  const result = { lines };
  try {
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

/** Under Node: serve this folder on loopback, and open the page in Chromium, or in the browser in CHROME. */
async function underNode() {
  const { spawn } = await import("node:child_process");
  const { randomUUID } = await import("node:crypto");
  const { once } = await import("node:events");
  const { mkdtemp, readFile, rm } = await import("node:fs/promises");
  const { createServer } = await import("node:http");
  const { tmpdir } = await import("node:os");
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
  const profile = await mkdtemp(join(tmpdir(), "repro-"));
  // With no GPU, these give SwiftShader. The browser exits when the pipe closes.
  const flags = [
    "--headless",
    "--no-sandbox",
    "--enable-unsafe-webgpu",
    "--enable-gpu",
    "--remote-debugging-pipe",
  ];
  flags.push(
    "--no-first-run",
    "--disable-background-networking",
    "--no-proxy-server",
    `--user-data-dir=${profile}`,
  );
  flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
  if (process.env.WEBGPU_ADAPTER === "swiftshader") {
    flags.push("--use-webgpu-adapter=swiftshader");
  } else if (process.platform === "linux") {
    flags.push("--enable-features=Vulkan", "--use-angle=vulkan");
  }
  const stdio = ["ignore", "ignore", "ignore", "pipe", "pipe"];
  const browser = spawn(process.env.CHROME ?? "chromium", [...flags, url], { stdio });
  const ended = once(browser, "exit").then(() => [{ lines: [], error: "The browser ended early." }]);
  const [result] = await Promise.race([once(server, "result"), ended]);
  browser.kill();
  await ended;
  server.close().closeAllConnections();
  await rm(profile, { recursive: true, force: true, maxRetries: 5 });
  console.log(result.lines.join("\n"));
  if (result.error) {
    throw result.isAbort ? new WebAssembly.RuntimeError(result.error) : new Error(result.error);
  }
  process.exitCode = result.passed ? 0 : 1;
}

await (globalThis.window ? inPage() : underNode());
