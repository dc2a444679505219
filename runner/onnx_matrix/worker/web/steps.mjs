// The steps of a rollout: runs whose inputs come partly from the run before.
//
// An array here is `{dtype, shape, bytes}`, with the bytes as a blob has them.

import { unavailable, unsupported } from "./endings.mjs";
import { ARRAYS } from "./tensors.mjs";

/** Holds what one step hands to the next. A run that is no rollout is handed nothing. */
export class Carrier {
  #readBlob;
  #inputs = new Map();
  #outputs = new Map();
  /** By output, what this step was fed of it. */
  #fedBack = new Map();

  constructor(readBlob) {
    this.#readBlob = readBlob;
  }

  /** Return the next step's arrays, by name. They must not be changed. */
  async inputsOf(dataSet) {
    const inputs = new Map();
    this.#fedBack.clear();
    for (const [name, value] of Object.entries(dataSet)) {
      inputs.set(name, await this.#input(name, value));
      if (value.kind === "carried") {
        this.#fedBack.set(value.blob, inputs.get(name));
      }
    }
    this.#inputs = inputs;
    this.#outputs.clear();
    return inputs;
  }

  /** Take note of an output. Return what to store of it: all, or the entries that it adds to what it was fed. */
  keep(name, output) {
    this.#outputs.set(name, output);
    return addedEntries(output, this.#fedBack.get(name)) ?? output;
  }

  async #input(name, value) {
    const { kind, dtype, shape, blob } = value;
    if (kind === "kept") {
      return this.#inputs.get(name);
    }
    if (kind === "carried" || kind === "chosen") {
      const source = this.#outputs.get(blob);
      if (!source) {
        throw new Error(`The step before gave no '${blob}' to make '${name}' from.`);
      }
      return kind === "carried" ? source : likeliestTokens(source, value);
    }
    if (["sequence", "map", "none"].includes(kind)) {
      throw unsupported(`ONNX Runtime Web takes only tensors, and the input '${name}' is not one.`);
    }
    if (kind !== "tensor" || (value.items?.length && dtype === "string")) {
      throw unavailable("no-such-option", `ONNX Runtime Web's worker cannot make the input '${name}'.`);
    }
    const array = { dtype, shape, bytes: await this.#readBlob(blob) };
    return value.items?.length ? joined(this.#inputs.get(name), array) : array;
  }
}

function product(dimensions) {
  return dimensions.reduce((size, dimension) => size * dimension, 1);
}

/** Return the bytes of one of the `count` equal parts of an array. */
function partOf({ bytes }, index, count) {
  const size = bytes.length / count;
  return bytes.subarray(index * size, (index + 1) * size);
}

/** Join two arrays along their last axis. */
function joined(start, rest) {
  const outer = start.shape.slice(0, -1);
  const rows = product(outer);
  const shape = [...outer, start.shape.at(-1) + rest.shape.at(-1)];
  const whole = { dtype: start.dtype, shape, bytes: new Uint8Array(start.bytes.length + rest.bytes.length) };
  for (let row = 0; row < rows; row++) {
    const first = partOf(start, row, rows);
    partOf(whole, row, rows).set(first);
    partOf(whole, row, rows).set(partOf(rest, row, rows), first.length);
  }
  return whole;
}

/** Return the rest of an array that starts, bit for bit, with `fed` along one axis. Otherwise null. */
function addedEntries(output, fed) {
  const isAlike = fed?.dtype === output.dtype && fed.shape.length === output.shape.length;
  if (!isAlike || output.dtype === "string" || !fed.bytes.length) {
    return null;
  }
  const [axis, another] = [...fed.shape.keys()].filter((index) => fed.shape[index] !== output.shape[index]);
  if (axis === undefined || another !== undefined || output.shape[axis] < fed.shape[axis]) {
    return null;
  }
  const shape = [...output.shape];
  shape[axis] -= fed.shape[axis];
  const added = { dtype: output.dtype, shape, bytes: new Uint8Array(output.bytes.length - fed.bytes.length) };
  const rows = product(shape.slice(0, axis));
  for (let row = 0; row < rows; row++) {
    const before = partOf(fed, row, rows);
    const after = partOf(output, row, rows);
    if (!before.every((byte, index) => byte === after[index])) {
      return null;
    }
    partOf(added, row, rows).set(after.subarray(before.length));
  }
  return added;
}

/** Return, for each row, the index of the largest logit at the last position. A NaN wins, as in numpy. */
function likeliestTokens(logits, { dtype, shape }) {
  const numbers = new ARRAYS[logits.dtype](logits.bytes.slice().buffer);
  const tokens = new ARRAYS[dtype](product(shape));
  const width = logits.shape.at(-1);
  for (let row = 0; row < tokens.length; row++) {
    const end = (row + 1) * (numbers.length / tokens.length);
    const last = numbers.subarray(end - width, end);
    const scores = logits.dtype === "float16" ? Float32Array.from(last, rankOfFloat16) : last;
    let best = 0;
    for (let index = 1; index < width && !Number.isNaN(scores[best]); index++) {
      if (!(scores[index] <= scores[best])) {
        best = index;
      }
    }
    tokens[row] = dtype.endsWith("int64") ? BigInt(best) : best;
  }
  return { dtype, shape, bytes: new Uint8Array(tokens.buffer) };
}

/** Return a number that sorts as the float16 with these bits does. */
function rankOfFloat16(bits) {
  const magnitude = bits & 0x7fff;
  if (magnitude > 0x7c00) {
    return Number.NaN;
  }
  return bits & 0x8000 ? -magnitude : magnitude;
}
