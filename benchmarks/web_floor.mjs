// The least that checking cases takes: one process that loads the runtime, runs each twice and compares.
//
// Usage: node web_floor.mjs SITE CASE...

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [site, ...cases] = process.argv.slice(2);
const ort = createRequire(import.meta.url)(`${site}/node_modules/onnxruntime-web`);
ort.env.wasm.numThreads = 1;

function floatsIn(npyFile) {
  const bytes = readFileSync(npyFile);
  return new Float32Array(new Uint8Array(bytes.subarray(10 + bytes.readUInt16LE(8))).buffer);
}

for (const folder of cases) {
  const session = await ort.InferenceSession.create(readFileSync(`${folder}/model.onnx`));
  const x = new ort.Tensor("float32", floatsIn(`${folder}/x.npy`), [4, 16]);
  const expected = floatsIn(`${folder}/y.npy`);
  for (let run = 0; run < 2; run++) {
    const { y } = await session.run({ x });
    if (!expected.every((value, index) => Math.abs(y.data[index] - value) <= 1e-5 + 1e-4 * Math.abs(value))) {
      throw new Error(`${folder} differs`);
    }
  }
}
// As a worker ends. On any exit of its own, Node would first spend a second on optimising code for nothing.
process.kill(process.pid, "SIGKILL");
