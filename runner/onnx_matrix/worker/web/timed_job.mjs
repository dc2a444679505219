// A timed job: open the model, and then run it for each turn that the host gives.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

// A runtime plans its memory in the first run on a shape, and first touches it in the second.
const WARM_UP_RUNS = 2;
const SCHEDULER = "/proc/thread-self/schedstat";
const TELLS_WAITS = existsSync(SCHEDULER);

export async function timeModel(runs, messages) {
  const { job, place } = runs;
  const onOneCore = job.arguments.length > 0 && process.platform === "linux";
  if (onOneCore) {
    keepToCore(Number(job.arguments[0]));
  }
  const memoryBefore = peakMemory();
  const report = (seconds) => place.report({ kind: "times", seconds, memory: peakMemory() - memoryBefore });
  await report(await burst(() => runs.open(), 0, onOneCore));
  let warm = null;
  let feeds = null;
  for (let turn = await messages.take(); turn.kind === "turn"; turn = await messages.take()) {
    if (warm !== turn.data_set) {
      warm = turn.data_set;
      feeds = await runs.feedsOf(job.data_sets[warm]);
      for (let count = 0; count < WARM_UP_RUNS; count++) {
        await runs.session.run(feeds);
      }
    }
    await report(await burst(() => runs.session.run(feeds), turn.seconds, onOneCore));
  }
  await runs.close();
  return { state: "ok" };
}

/** Time one call, and more until `duration` seconds have passed. Return the time of each. */
async function burst(call, duration, onOneCore) {
  const times = [];
  const deadline = performance.now() + duration * 1000;
  do {
    const waitedBefore = secondsWaited();
    const usageBefore = process.cpuUsage();
    const began = performance.now();
    await call();
    const elapsed = (performance.now() - began) / 1000;
    const { user, system } = process.cpuUsage(usageBefore);
    const waited = onOneCore ? secondsWaited() - waitedBefore : 0;
    times.push(Math.min(elapsed, Math.max(elapsed - waited, (user + system) / 1e6)));
  } while (performance.now() < deadline);
  return times;
}

/** Return how long this thread has been ready to run with no core, where the system tells. */
function secondsWaited() {
  return TELLS_WAITS ? Number(readFileSync(SCHEDULER, "utf8").split(" ")[1]) / 1e9 : 0;
}

function peakMemory() {
  return process.resourceUsage().maxRSS * 1024;
}

/** Keep this thread on the core that the other side takes for this number. Node has no call for that. */
function keepToCore(number) {
  const [, ranges] = readFileSync("/proc/self/status", "utf8").match(/Cpus_allowed_list:\s*(\S+)/);
  const cores = [];
  for (const range of ranges.split(",")) {
    const [first, last = first] = range.split("-").map(Number);
    for (let core = first; core <= last; core++) {
      cores.push(core);
    }
  }
  spawnSync("taskset", ["--pid", "--cpu-list", String(cores[number % cores.length]), String(process.pid)]);
}
