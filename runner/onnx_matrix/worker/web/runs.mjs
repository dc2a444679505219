// A job's session and its runs. This is the same under Node and in a page.

import { endingOf, Failure, failure, unavailable, unsupported } from "./endings.mjs";
import { Carrier } from "./steps.mjs";
import { fromTensor, overwrite, toTensor } from "./tensors.mjs";

/**
 * `place` has what differs between the two: `readFile(name)` for the model and its external data,
 * `readBlob(name)`, `writeBlob(bytes)`, which gives the name, `report(message)` and `log()`.
 */
export class Runs {
  constructor(ort, heap, job, place) {
    this.ort = ort;
    this.heap = heap;
    this.job = job;
    this.place = place;
    this.carrier = new Carrier(place.readBlob);
    heap.limit = job.memory;
    heap.passedLimit = false;
  }

  async open() {
    const { job, place, ort } = this;
    const options = { ...job.session };
    if (job.external_files.length) {
      options.externalData = [];
    }
    for (const path of job.external_files) {
      options.externalData.push({ path, data: await place.readFile(path) });
    }
    this.session = await ort.InferenceSession.create(await place.readFile(job.modelName), options);
    if (job.threads && ort.env.wasm.numThreads !== job.threads) {
      throw unavailable("no-such-option", `ONNX Runtime Web cannot start ${job.threads} threads here.`);
    }
  }

  /** Return new tensors for a data set. */
  async feedsOf(inputs) {
    const feeds = [];
    for (const [name, array] of await this.carrier.inputsOf(inputs)) {
      if (!this.session.inputNames.includes(name)) {
        throw unsupported(`ONNX Runtime Web cannot be given '${name}', which has an initializer.`);
      }
      feeds.push([name, toTensor(this.ort, array)]);
    }
    return Object.fromEntries(feeds);
  }

  /** Run each data set, and report its outputs. `check` may throw before they are believed. */
  async runAll(check = () => {}) {
    const { data_sets: dataSets, further_seconds: furtherSeconds = 0 } = this.job;
    let outputs = [];
    let deadline = 0;
    for (const inputs of dataSets) {
      deadline = performance.now() + furtherSeconds * 1000;
      outputs = await this.#runOnce(inputs, check);
      await this.#report(outputs);
    }
    while (performance.now() < deadline) {
      const further = await this.#runOnce(dataSets.at(-1), check);
      if (!further.every(([, array], index) => isSame(array, outputs[index][1]))) {
        await this.#report(further);
        return;
      }
    }
  }

  /** Return each output's name and array, read once the inputs are overwritten. */
  async #runOnce(inputs, check) {
    const feeds = await this.feedsOf(inputs);
    const tensors = await this.session.run(feeds);
    Object.values(feeds).forEach(overwrite);
    await check();
    return Object.entries(tensors).map(([name, tensor]) => [name, fromTensor(tensor)]);
  }

  async close() {
    // `release` is missing before 1.15, and only calls this.
    await this.session.handler.dispose();
  }

  /** Return the ending of a job that went well. */
  success(ran) {
    if (this.job.threads === 0) {
      return { state: "ok", ran: { ...ran, threads: String(this.ort.env.wasm.numThreads) } };
    }
    return { state: "ok", ran };
  }

  /** Return the ending for whatever was thrown. */
  failure(error) {
    if (this.heap.passedLimit && !(error instanceof Failure)) {
      const limit = Math.floor(this.job.memory / 2 ** 20);
      return failure("crash", "out-of-memory", `Used more than the limit of ${limit} MiB.`);
    }
    return endingOf(error, this.#textOf(error));
  }

  #textOf(error) {
    if (typeof error === "number") {
      return this.heap.messageAt(error >>> 0) || "ONNX Runtime Web threw an exception with no message.";
    }
    const text = String(error?.message ?? error);
    // Before 1.16 an error says which call failed, and the cause is printed.
    const lacksCause = /^(Can't create a session|failed to call OrtRun\(\)\. error code = \d+)\.?$/.test(
      text,
    );
    return lacksCause ? `${text.replace(/\.$/, "")}: ${this.place.log().trim().split("\n").pop()}` : text;
  }

  async #report(outputs) {
    const values = [];
    for (const [name, output] of outputs) {
      const stored = this.carrier.keep(name, output);
      const blob = await this.place.writeBlob(stored.bytes);
      const items = stored === output ? [] : [{ kind: "whole", shape: output.shape }];
      values.push([name, { kind: "tensor", dtype: stored.dtype, shape: stored.shape, blob, items }]);
    }
    await this.place.report({ kind: "outputs", outputs: Object.fromEntries(values) });
  }
}

function isSame(one, other) {
  const isAlike = String(one.shape) === String(other.shape) && one.bytes.length === other.bytes.length;
  return isAlike && one.bytes.every((byte, index) => byte === other.bytes[index]);
}
