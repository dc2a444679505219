// What the page of `probe.mjs` does.

import { describeAdapter } from "./adapter.mjs";

const adapter = await describeAdapter().catch(() => null);
await fetch("adapter/", { method: "POST", body: JSON.stringify(adapter) });
