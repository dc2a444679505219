// Runs a bundle's script, to see that it does what the bug report says.

import { copyFileSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { unavailable } from "./endings.mjs";

/** Run the module that the first argument names, and return the ending with its exit code. */
export async function runScript(job, { site, scratch }) {
  const [name, ...rest] = job.arguments;
  // In its own folder, the script could find a release in the user's project.
  const folder = join(scratch, "bundle");
  try {
    rmSync(folder, { recursive: true, force: true });
    for (const file of [job.modelName, ...job.external_files]) {
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      copyFileSync(join(dirname(job.model), file), join(folder, file));
    }
    symlinkSync(join(site, "node_modules"), join(folder, "node_modules"), "junction");
  } catch (error) {
    throw unavailable("system-error", `Cannot copy the bundle: ${error.code}.`);
  }
  process.argv = [process.execPath, join(folder, name), ...rest];
  await import(pathToFileURL(join(folder, name)));
  return { state: "ok", answer: { exit: [String(process.exitCode ?? 0)] } };
}
