// How a job ends, in the states and reasons of docs/protocol.md.

const MAX_DETAIL = 2000;
const OUT_OF_MEMORY = /bad_alloc|Failed to allocate|allocation failed|out of memory/i;

/** An error whose state and reason are known where it is thrown. */
export class Failure extends Error {
  constructor(state, reason, detail) {
    super(detail);
    this.ending = failure(state, reason, detail);
  }
}

export function failure(state, reason, detail) {
  return { state, reason, detail: detail.trim().replace(/\s+/g, " ").slice(0, MAX_DETAIL) };
}

export function unavailable(reason, detail) {
  return new Failure("unavailable", reason, detail);
}

export function unsupported(detail) {
  return new Failure("unsupported", "unsupported", detail);
}

/** Return the ending for what the runtime threw, given the text that it stands for. */
export function endingOf(error, text) {
  if (error instanceof Failure) {
    return error.ending;
  }
  if (OUT_OF_MEMORY.test(text)) {
    return failure("crash", "out-of-memory", `Ran out of memory: ${text}`);
  }
  if (error instanceof WebAssembly.RuntimeError) {
    return failure("crash", "exited", `WebAssembly stopped: ${text}`);
  }
  return failure("error", "runtime-error", text);
}

/** Return the ending for an error in the worker's own code, which is never the runtime's fault. */
export function endingOfOwn(error) {
  if (error instanceof Failure) {
    return error.ending;
  }
  return failure("unavailable", "worker-failed", `The worker failed: ${error}`);
}
