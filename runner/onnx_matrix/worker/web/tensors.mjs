// The protocol's values and blobs, as the runtime's tensors.

import { unsupported } from "./endings.mjs";

export const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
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
const FOUR_BITS = ["int4", "uint4"];

/** Return a tensor with a copy of a blob's bytes. */
export function toTensor(ort, { dtype, shape, bytes }) {
  let refusal = "";
  for (const data of formsOf(dtype, new Uint8Array(bytes))) {
    try {
      return new ort.Tensor(dtype, data, shape);
    } catch (error) {
      refusal = ` ${error.message}`;
    }
  }
  throw unsupported(`ONNX Runtime Web cannot be given ${dtype}.${refusal}`);
}

/** List the arrays that some release takes for this blob. */
function formsOf(dtype, bytes) {
  if (dtype === "string") {
    return [JSON.parse(new TextDecoder().decode(bytes))];
  }
  if (FOUR_BITS.includes(dtype)) {
    return [pack(bytes)];
  }
  if (!Object.hasOwn(ARRAYS, dtype)) {
    return [];
  }
  const forms = [new ARRAYS[dtype](bytes.buffer)];
  // Where the engine has a Float16Array, some releases insist on it, and earlier ones do not know it.
  if (dtype === "float16" && globalThis.Float16Array) {
    forms.push(new globalThis.Float16Array(bytes.buffer));
  }
  return forms;
}

/** Return an output's type, shape and blob. */
export function fromTensor(tensor) {
  return { dtype: tensor.type, shape: tensor.dims, bytes: blobOf(tensor) };
}

function blobOf({ type, data, size }) {
  if (type === "string") {
    return new TextEncoder().encode(`[${data.map(asciiJson).join(", ")}]`);
  }
  const bytes = bytesOf(data);
  return FOUR_BITS.includes(type) ? unpack(bytes, size) : bytes;
}

/** Give each element of an input another value. */
export function overwrite(tensor) {
  if (tensor.type === "string") {
    tensor.data.fill("?");
    return;
  }
  const bytes = bytesOf(tensor.data);
  for (let index = 0; index < bytes.length; index++) {
    bytes[index] ^= 0xff;
  }
}

function bytesOf(array) {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
}

function asciiJson(text) {
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[^ -~]/g, escaped);
}

function pack(elements) {
  const packed = new Uint8Array(Math.ceil(elements.length / 2));
  for (let index = 0; index < elements.length; index++) {
    packed[index >> 1] |= (elements[index] & 15) << (4 * (index & 1));
  }
  return packed;
}

function unpack(packed, size) {
  const elements = new Uint8Array(size);
  for (let index = 0; index < size; index++) {
    elements[index] = (packed[index >> 1] >> (4 * (index & 1))) & 15;
  }
  return elements;
}
