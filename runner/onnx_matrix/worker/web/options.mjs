// A job's options as the runtime takes them. It ignores what it does not know, so all are checked here.

import { basename } from "node:path";
import { unavailable, unsupported } from "./endings.mjs";
import { TABLES } from "./release.mjs";

const KINDS = ["run", "optimizers", "script", "timed"];
const KEYS = [
  "kind",
  "model",
  "external_data",
  "external_files",
  "libraries",
  "inputs",
  "outputs",
  "blobs",
  "data_sets",
  "options",
  "arguments",
  "timeout",
  "further_seconds",
  "memory",
  "packedModel", // this worker's own, for one model of a batch
];
const OPTIONS = ["opt", "disable", "mem_pattern", "threads"];
const CONFIG_PREFIX = "config.";
const DISABLE_KEY = "optimization.disable_specified_optimizers";
const LOG_INFO = 1;

/** Return the job with `session`, `threads`, `modelName` and `ran`. Throws if a part would be ignored. */
export function prepare(job, release, provider) {
  refuseUnknown(job);
  const { options } = job;
  const name = `onnxruntime-web ${release.version}`;
  const threads = Number(options.threads ?? 1);
  if (threads !== 1 && !release.isAtLeast([1, 19])) {
    throw lacking(`${name} is run on one thread only. threads= needs 1.19 or newer.`);
  }
  if (options.opt === "layout" && !release.isAtLeast([1, 23])) {
    throw lacking(`${name} has no opt=layout.`);
  }
  if (options.mem_pattern === "on" && provider === "webgpu") {
    throw lacking("ONNX Runtime Web switches the memory pattern off on WebGPU. Leave out mem_pattern=on.");
  }
  if (job.kind !== "script" && job.external_data && !release.isAtLeast([1, 17])) {
    throw unsupported(`${name} cannot load external data.`);
  }
  const disabled = options.disable?.split("+") ?? [];
  if ((disabled.length || job.kind === "optimizers") && !release.holds(DISABLE_KEY)) {
    throw lacking(`${name} cannot switch off single optimizers.`);
  }
  const session = {
    executionProviders: [provider],
    graphOptimizationLevel: options.opt === "disable" ? "disabled" : (options.opt ?? "all"),
    enableMemPattern: options.mem_pattern === "on",
    extra: nested(configEntries(options, disabled, release)),
  };
  if (job.kind === "optimizers") {
    session.logSeverityLevel = LOG_INFO;
  }
  const running = stillOn(disabled, release);
  const ran = running.length ? { not_disabled: running.join("+") } : {};
  return { ...job, session, threads, modelName: basename(job.model), ran };
}

function lacking(detail) {
  return unavailable("no-such-option", detail);
}

function refuseUnknown(job) {
  if (!KINDS.includes(job.kind)) {
    throw lacking(`ONNX Runtime Web's worker takes no job of the kind '${job.kind}'.`);
  }
  if (job.libraries.length) {
    throw unavailable("custom-ops", "ONNX Runtime Web cannot load a library of custom operators.");
  }
  for (const [key, value] of Object.entries(job)) {
    const isSet = value instanceof Object ? Object.keys(value).length > 0 : Boolean(value);
    if (isSet && !KEYS.includes(key)) {
      throw lacking(`ONNX Runtime Web's worker cannot run a job with '${key}'.`);
    }
  }
  for (const key of Object.keys(job.options)) {
    if (!OPTIONS.includes(key) && !key.startsWith(CONFIG_PREFIX)) {
      throw lacking(`ONNX Runtime Web has no option '${key}'.`);
    }
  }
}

function configEntries(options, disabled, release) {
  const entries = new Map();
  for (const [option, value] of Object.entries(options)) {
    if (option.startsWith(CONFIG_PREFIX)) {
      const key = option.slice(CONFIG_PREFIX.length);
      refuseIgnoredEntry(key, value, release);
      entries.set(key, value);
    }
  }
  for (const name of disabled) {
    refuseIgnoredOptimizer(name, release);
  }
  if (disabled.length) {
    entries.set(DISABLE_KEY, [...disabled, entries.get(DISABLE_KEY)].filter(Boolean).join(";"));
  }
  return entries;
}

function refuseIgnoredEntry(key, value, release) {
  if (Object.hasOwn(TABLES.option_for, key)) {
    throw lacking(`Use ${TABLES.option_for[key]}= in place of ${CONFIG_PREFIX}${key}.`);
  }
  if (TABLES.switches.includes(key) && !["0", "1"].includes(value)) {
    throw lacking(`ONNX Runtime would ignore ${CONFIG_PREFIX}${key}=${value}. Write 0 or 1.`);
  }
  // Every key starts with its area, and a bare word would be found by chance.
  if (!key.includes(".") || !release.holds(key)) {
    throw lacking(`onnxruntime-web ${release.version} has no config entry '${key}', and would ignore it.`);
  }
}

function refuseIgnoredOptimizer(name, release) {
  if (TABLES.always_run.includes(name)) {
    throw lacking(`ONNX Runtime always runs ${name}, and would ignore disable=${name}. Leave it out.`);
  }
  if (TABLES.optimizers.includes(name)) {
    return;
  }
  const isOwn = /\w(Fusion|Transformer|Optimizer|Elimination)/.test(name) && release.holds(`\0${name}`);
  if (!isOwn) {
    throw lacking(`ONNX Runtime has no optimizer '${name}'. \`explain\` names the optimizer at fault.`);
  }
}

/** Return the entries as `extra` takes them. The runtime adds its own to the object `session`. */
function nested(entries) {
  const extra = {};
  for (const [key, value] of entries) {
    const [area, ...rest] = key.split(".");
    extra[area] = { ...extra[area], [rest.join(".")]: value };
  }
  return extra;
}

/** List the optimizers that stay on in this release, as `disabled` has only their other names. */
function stillOn(disabled, release) {
  const running = [];
  for (const [former, [since, successors]] of Object.entries(TABLES.renamed)) {
    const isRenamed = release.isAtLeast(since);
    const own = isRenamed ? successors : [former];
    const others = isRenamed ? [former] : successors;
    if (others.some((name) => disabled.includes(name))) {
      running.push(...own.filter((name) => !disabled.includes(name)));
    }
  }
  return running;
}
