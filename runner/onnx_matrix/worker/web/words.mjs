// What the runtime's messages and log tell.

import { TABLES } from "./release.mjs";

// How releases before 1.16 say that they cannot read a sequence or a map.
const NO_TENSOR = /Can't access output tensor data|Argument is not a tensor/;

/** Whether a message says that the release lacks something that the model has. */
export function isRefusal(message) {
  if (new RegExp(TABLES.refusal).test(message) || NO_TENSOR.test(message)) {
    return true;
  }
  const words = message.replace(new RegExp(TABLES.own_names, "g"), " ");
  return new RegExp(TABLES.lacks, "i").test(words);
}

/** Return the answer to a job of the kind `optimizers`, given the log of opening the model. */
export function optimizersIn(log) {
  const fired = new Set();
  const logged = new Set();
  for (const [, name, modified] of log.matchAll(/GraphTransformer (\S+) modified: (\d)/g)) {
    if (TABLES.always_run.includes(name)) {
      continue;
    }
    logged.add(name);
    if (modified === "1") {
      fired.add(name);
    }
  }
  return { fired: [...fired], logged: [...logged], others: TABLES.unlogged };
}
