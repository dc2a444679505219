const { readFileSync } = await import("node:fs");
const { createRequire } = await import("node:module");
const { dirname, join } = await import("node:path");
const { fileURLToPath } = await import("node:url");

delete globalThis.fetch; // 1.12 would fetch its binary by a path, which is no URL
const ort = createRequire(import.meta.url)("onnxruntime-web");
const here = dirname(fileURLToPath(import.meta.url));
const read = (name) => new Uint8Array(readFileSync(join(here, name)));
process.exitCode = (await check(ort, process.argv[2] ?? "model.onnx", read, console.log)) ? 0 : 1;
