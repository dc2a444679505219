// The page's WebGPU adapter, and what its devices do.

import { Failure, unavailable } from "./endings.mjs";

const LACKS_FLOAT16 = /\bf16\b/;
const PASSES_A_LIMIT = /(exceeds?|larger than|greater than) (the )?(max|limit)|Too many storage buffers/i;

/** Describe the adapter that the runtime will get; null if there is none. */
export async function describeAdapter() {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) {
    return null;
  }
  const { vendor, architecture, device, description, isFallbackAdapter } = adapter.info;
  return {
    name: [vendor, architecture, device, description].filter(Boolean).join(" "),
    isSoftware: Boolean(isFallbackAdapter ?? adapter.isFallbackAdapter) || architecture === "swiftshader",
    hasFloat16: adapter.features.has("shader-f16"),
  };
}

/** Watches WebGPU from before the runtime is loaded. A device's errors raise nothing, and leave zeros. */
export class Watch {
  dispatches = 0;
  #adapter;
  #devices = [];
  #errors = [];
  #loss = null;

  constructor(adapter) {
    this.#adapter = adapter;
    const watch = this;
    for (const name of ["dispatchWorkgroups", "dispatchWorkgroupsIndirect"]) {
      const dispatch = GPUComputePassEncoder.prototype[name];
      GPUComputePassEncoder.prototype[name] = function (...sizes) {
        watch.dispatches++;
        return dispatch.apply(this, sizes);
      };
    }
    const requestDevice = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (descriptor) {
      return watch.#add(await requestDevice.call(this, descriptor));
    };
    // 1.17 and 1.18 call this, which Chrome has since removed.
    GPUAdapter.prototype.requestAdapterInfo ??= async function () {
      return this.info;
    };
  }

  /** Wait for the devices, and throw if one has failed. `thrown` is the runtime's own message, if any. */
  async check(thrown = "") {
    await Promise.allSettled(this.#devices.map((device) => device.queue.onSubmittedWorkDone()));
    const { name, hasFloat16 } = this.#adapter;
    const [first] = this.#errors;
    const texts = [thrown, first?.message ?? ""];
    if (!hasFloat16 && texts.some((text) => LACKS_FLOAT16.test(text))) {
      const detail = `The model needs float16 shaders, which the adapter (${name}) lacks.`;
      throw unavailable("no-gpu-feature", `${detail} Run the cell on a GPU that has shader-f16.`);
    }
    const overLimit = texts.find((text) => PASSES_A_LIMIT.test(text));
    if (overLimit) {
      throw unavailable("no-gpu-feature", `The model passes a limit of the adapter (${name}): ${overLimit}`);
    }
    if (this.#loss !== null || (first && !(first instanceof GPUValidationError))) {
      throw unavailable("gpu-failed", `The adapter (${name}) failed: ${this.#loss ?? first.message}`);
    }
    if (first && !thrown) {
      throw new Failure("error", "runtime-error", `WebGPU refused the runtime's work: ${first.message}`);
    }
  }

  #add(device) {
    this.#devices.push(device);
    device.addEventListener("uncapturederror", (event) => this.#errors.push(event.error));
    device.lost.then(({ reason, message }) => {
      if (reason !== "destroyed") {
        this.#loss = message;
      }
    });
    return device;
  }
}
