// Prints, as one line of JSON, the WebGPU adapter that a browser has: a GPU, or else SwiftShader.
//
// Usage: node probe.mjs BROWSER SCRATCH

import { Browser, servePage } from "./browser.mjs";
import { Mailbox } from "./mailbox.mjs";

const [program, scratch] = process.argv.slice(2);
const ANSWER_MS = 60_000;

/** Return the browser's version and the adapter that it has with these flags; null if it has none. */
async function look(flags, hasSandbox) {
  const answers = new Mailbox();
  const server = await servePage("probe_page.mjs", (_area, _name, body) => answers.put(JSON.parse(body)));
  const browser = new Browser(program, flags, hasSandbox, scratch);
  browser.onCrash = () => answers.put(null);
  setTimeout(() => browser.kill(), ANSWER_MS);
  try {
    const { product } = await browser.call("Browser.getVersion");
    await browser.open(server.url);
    const adapter = await answers.take();
    return adapter && { ...adapter, browser: product, hasSandbox };
  } finally {
    browser.kill();
    server.close();
  }
}

/** Return what `look` finds: a GPU, or else SwiftShader. */
async function findAdapter(hasSandbox) {
  // A driver can keep the browser from starting with the flags for a GPU.
  const found = await look("hardware", hasSandbox).catch(() => null);
  if (!found || (found.isSoftware && !found.name.includes("swiftshader"))) {
    return look("swiftshader", hasSandbox);
  }
  return found;
}

try {
  // The sandbox starts neither as root nor in most containers.
  const isRoot = process.getuid?.() === 0;
  let found = isRoot ? null : await findAdapter(true).catch(() => null);
  found ??= await findAdapter(false);
  if (!found) {
    throw new Error("It has no WebGPU adapter, not even SwiftShader.");
  }
  console.log(JSON.stringify(found));
  process.exit(0);
} catch (error) {
  console.log(error.message);
  process.exit(1);
}
