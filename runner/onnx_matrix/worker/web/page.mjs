// What a job's page does: load the runtime, do the one job on WebGPU, and prove that it ran there.
// For a batch, it goes on to the next model while all is well.

import { describeAdapter, Watch } from "./adapter.mjs";
import { endingOfOwn, unavailable } from "./endings.mjs";
import { Heap } from "./heap.mjs";
import { Runs } from "./runs.mjs";

const CPU = "CPUExecutionProvider";
const PLACEMENT = /placed on \[(\w+)\]\. Number of nodes: (\d+)/g;
// Where providers share a model, a line for each node follows that of its provider.
const PLACED_NODE = /VerifyEachNodeIsAssignedToAnEp\] +(\w+) \(/g;
// Only this level says where the nodes went.
const VERBOSE = { logSeverityLevel: 0, logVerbosityLevel: 1 };
const CHATTER = /\[[VI]:onnxruntime/;

const printed = [];
let loaded = null;

async function ask(area, name = "", body = undefined) {
  try {
    const response = await fetch(`${area}/${encodeURIComponent(name)}`, { method: "POST", body });
    if (!response.ok) {
      throw new Error(`status ${response.status}`);
    }
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw unavailable("worker-failed", `The page cannot reach its worker: ${error.message}`);
  }
}

const place = {
  readFile: (name) => ask("file", name),
  readBlob: (name) => ask("blob", "", name),
  writeBlob: async (bytes) => new TextDecoder().decode(await ask("output", "", bytes)),
  report: (message) => ask("message", "", JSON.stringify(message)),
  log: () => printed.filter((line) => !CHATTER.test(line)).join("\n"),
};

async function load(job) {
  await new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = "dist/ort.webgpu.min.js";
    script.onload = resolve;
    script.onerror = () => reject(new Error("The runtime's script does not load."));
    document.head.append(script);
  });
  const { ort } = globalThis;
  ort.env.wasm.numThreads = job.threads || undefined;
  ort.env.wasm.wasmPaths = new URL("dist/", location.href).href;
  return ort;
}

/** Return, by provider, how many nodes the log places on it, and their operators if it names them. */
function placement() {
  const log = printed.join("\n");
  const placed = new Map();
  for (const { 1: provider, 2: number, index } of log.matchAll(PLACEMENT)) {
    const count = Number(number);
    const nodes = [...log.slice(index).matchAll(PLACED_NODE)].slice(0, count);
    placed.set(provider, { count, operators: new Set(nodes.map(([, operator]) => operator)) });
  }
  return placed;
}

function fellBack() {
  const detail = "No node ran on WebGPU, so this would only repeat the WebAssembly cell.";
  return unavailable("fell-back", `${detail} Leave out /webgpu to check that.`);
}

async function run(runs, watch) {
  await runs.open();
  if (runs.job.kind === "optimizers") {
    return { state: "ok" };
  }
  const placed = placement();
  const provider = [...placed.keys()].find((name) => name !== CPU);
  if (placed.size && !provider) {
    throw fellBack();
  }
  // Shaders that only prepare the weights prove nothing.
  watch.dispatches = 0;
  const dispatchesByRun = [];
  await runs.runAll(() => {
    dispatchesByRun.push(watch.dispatches);
    watch.dispatches = 0;
    return watch.check();
  });
  if (!dispatchesByRun.some(Boolean)) {
    throw fellBack();
  }
  const ran = { provider: provider ?? "WebGPU" };
  if (placed.has(CPU)) {
    const { count, operators } = placed.get(CPU);
    ran.nodes_on_cpu = String(count);
    ran.operators_on_cpu = [...operators].sort().join("+");
  }
  if (dispatchesByRun.includes(0)) {
    ran.runs_without_webgpu = String(dispatchesByRun.filter((count) => count === 0).length);
  }
  return runs.success(ran);
}

/** Return the ending for what was thrown, unless the adapter is to blame. */
async function blame(error, runs, watch) {
  const ending = runs.failure(error);
  if (ending.state === "unavailable") {
    return ending;
  }
  if (ending.detail.includes("no available backend found")) {
    return unavailable("gpu-failed", `The runtime cannot start WebGPU here: ${ending.detail}`).ending;
  }
  return watch.check(ending.detail).then(() => ending, endingOfOwn);
}

/** Watch the adapter and the memory, and load the runtime. A page does this once. */
async function setUp(job) {
  const adapter = await describeAdapter();
  if (adapter?.name !== job.adapter) {
    throw unavailable("gpu-failed", `The browser has lost its adapter (${job.adapter}).`);
  }
  const watch = new Watch(adapter);
  const heap = new Heap();
  return { watch, heap, ort: await load(job) };
}

async function perform(job) {
  loaded ??= await setUp(job);
  const { watch, heap, ort } = loaded;
  const logged = { ...job, session: { ...job.session, ...VERBOSE } };
  const runs = new Runs(ort, heap, logged, place);
  // An abort inside a callback would leave the run waiting for ever.
  const abort = new Promise((_, reject) => {
    const rejectAborts = (error) => {
      if (typeof error === "number" || error instanceof WebAssembly.RuntimeError) {
        reject(error);
      }
    };
    addEventListener("error", (event) => rejectAborts(event.error));
    addEventListener("unhandledrejection", (event) => rejectAborts(event.reason));
  });
  const ending = await Promise.race([run(runs, watch), abort]).catch((error) => blame(error, runs, watch));
  if (job.packedModel !== undefined && isClean(job, ending)) {
    await runs.close();
  }
  return ending;
}

/** Whether the browser, and for a batch the page, may serve the next job. */
function isClean(job, ending) {
  return ending.state === "ok" || (job.packedModel !== undefined && ending.reason === "fell-back");
}

for (const level of ["debug", "log", "info", "warn", "error"]) {
  console[level] = (...parts) => printed.push(parts.join(" "));
}
for (let goesOn = true; goesOn; ) {
  const job = JSON.parse(new TextDecoder().decode(await ask("job")));
  printed.length = 0;
  const ending = await perform(job).catch(endingOfOwn);
  const log = job.kind === "optimizers" ? printed.join("\n") : place.log();
  await place.report({ kind: "ending", ending, log, isClean: isClean(job, ending) });
  goesOn = job.packedModel !== undefined && isClean(job, ending);
}
