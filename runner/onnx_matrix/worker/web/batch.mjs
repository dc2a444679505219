// A batch: many small models, each as a job that needs no files and, if it can, no new process or page.

import { failure } from "./endings.mjs";
import { linesOfPack } from "./files.mjs";

/** Return the reply to a batch. `answer(job)` gives the reply to one job. */
export async function runBatch(batch, answer) {
  const [kind, first, stop, seconds] = batch.arguments;
  const began = performance.now();
  const elapsed = () => (performance.now() - began) / 1000;
  const models = [];
  for (const line of linesOfPack(batch).slice(Number(first), Number(stop))) {
    models.push(resultOf(await answer(unpack(JSON.parse(line), kind, batch))));
    if (elapsed() >= Number(seconds)) {
      break;
    }
  }
  return { state: "ok", answer: { models }, seconds: elapsed() };
}

function unpack({ model, inputs, outputs }, kind, batch) {
  return {
    ...batch,
    kind,
    packedModel: model,
    inputs: Object.keys(inputs),
    outputs,
    data_sets: [inputs, inputs],
  };
}

function resultOf({ state, reason, detail, signal, ran, answer, outputs = [] }) {
  const ending = { state, reason, detail, signal, ran, answer };
  const [firstRun] = outputs.map((run) => JSON.stringify(run));
  const distinct = outputs.filter((run, index) => index === 0 || JSON.stringify(run) !== firstRun);
  if (ending.state === "unsupported" && outputs.length) {
    // The session has just run these very inputs, so it lacks nothing that they need.
    Object.assign(ending, failure("error", "runtime-error", ending.detail));
  }
  return JSON.stringify({ ...ending, outputs: distinct });
}
