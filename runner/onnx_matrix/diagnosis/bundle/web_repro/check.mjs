const ARRAYS = {
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};
const SHOWN = 40;

/** Return an array of data.json, where numbers are kept as their bytes in base64. */
function decoded({ type, dims, data }) {
  if (type === "string") {
    return { type, dims, data: [...data] };
  }
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
  return { type, dims, data: new ARRAYS[type](bytes.buffer) };
}

function tensorOf(ort, { type, dims, data }) {
  try {
    return new ort.Tensor(type, data, dims);
  } catch (error) {
    if (type !== "float16" || !globalThis.Float16Array) {
      throw error;
    }
    return new ort.Tensor(type, new globalThis.Float16Array(data.buffer), dims);
  }
}

function fromFloat16(bits) {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  if (exponent === 31) {
    return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  }
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - 15);
}

function valuesOf({ type, data }) {
  return type === "float16" && data instanceof Uint16Array ? Array.from(data, fromFloat16) : Array.from(data);
}

function shown(tensor) {
  return tensor ? `${tensor.type}[${tensor.dims}] ${valuesOf(tensor).slice(0, SHOWN).join(", ")}` : "nothing";
}

function isRight(output, key, data) {
  const stored = decoded(data.arrays[key]);
  if (output?.type !== stored.type) {
    return false;
  }
  const got = valuesOf(output);
  const expected = valuesOf(stored);
  if (data.otherDraws.includes(key)) {
    // These hold other random draws, so only a new NaN or infinity, or a constant, is wrong.
    const isStuck = got.length >= 16 && new Set(got).size === 1 && new Set(expected).size > 1;
    return !isStuck && (got.every(Number.isFinite) || !expected.every(Number.isFinite));
  }
  if (String(output.dims) !== String(stored.dims)) {
    return false;
  }
  if (!data.tolerances[key]) {
    return got.every((value, index) => value === expected[index]);
  }
  // An atol that differs from value to value is the key of an array.
  const [atol, rtol] = data.tolerances[key];
  const atols = typeof atol === "string" ? valuesOf(decoded(data.arrays[atol])) : [];
  return expected.every((value, index) => {
    const allowed = (atols[index] ?? atol) + rtol * Math.abs(value);
    return Number.isFinite(value) ? Math.abs(got[index] - value) <= allowed : Object.is(got[index], value);
  });
}

/**
 * Make each of the runs of data.json in one session, and return whether every output is right.
 *
 * A run names the arrays of its `inputs` and `expected` outputs, and the inputs that are `kept` from the run
 * before, or `carried` from its outputs.
 */
async function check(ort, model, read, print) {
  const data = JSON.parse(new TextDecoder().decode(await read("data.json")));
  const options = { ...OPTIONS };
  for (const path of data.externalData) {
    options.externalData = [...(options.externalData ?? []), { path, data: await read(path) }];
  }
  print("onnxruntime-web", ort.env.versions?.web ?? "");
  ort.env.wasm.numThreads = THREADS || undefined;
  const session = await ort.InferenceSession.create(await read(model), options);
  let passed = true;
  let feeds = {};
  let outputs = {};
  for (const [number, run] of data.runs.entries()) {
    print(`Run ${number + 1}`);
    feeds = Object.fromEntries([
      ...Object.entries(run.inputs).map(([name, key]) => [name, tensorOf(ort, decoded(data.arrays[key]))]),
      ...Object.entries(run.carried).map(([name, output]) => [name, outputs[output]]),
      ...run.kept.map((name) => [name, feeds[name]]),
    ]);
    outputs = await session.run(feeds);
    for (const [name, key] of Object.entries(run.expected)) {
      if (!isRight(outputs[name], key, data)) {
        print(
          `${name} is wrong\ngot:      ${shown(outputs[name])}\nexpected: ${shown(decoded(data.arrays[key]))}`,
        );
        passed = false;
      }
    }
  }
  print(passed ? "PASS" : "FAIL");
  return passed;
}
