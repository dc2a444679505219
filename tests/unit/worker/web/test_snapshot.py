"""WebAssembly's memory is put back whole, which is all that keeps one job from the next."""

import json
import subprocess
from pathlib import Path

import pytest

from onnx_matrix import worker
from onnx_matrix.packages.npm import node

MODULE = (Path(worker.__file__).parent / "web/snapshot.mjs").as_uri()
SCRIPT = """
const { Snapshot } = await import(process.argv[1]);
const memory = new WebAssembly.Memory({ initial: 3, maximum: 4, shared: process.argv[2] === "shared" });
const bytes = new Uint8Array(memory.buffer);
bytes[70000] = 7;
const snapshot = new Snapshot(memory);
for (let job = 1; job <= 2; job++) {
  for (const place of [0, 65535, 70000, 70001, bytes.length - 1]) bytes[place] = job;
  snapshot.restore();
}
const left = [...bytes.entries()].filter(([, value]) => value);
const before = snapshot.canRestore();
memory.grow(1);
console.log(JSON.stringify([left, before, snapshot.canRestore(), new Snapshot(null).canRestore()]));
"""


@pytest.mark.parametrize("kind", ["plain", "shared"])
def test_every_byte_is_restored_unless_the_memory_has_grown(kind):
    found = node.find()
    if found is None:
        pytest.skip("needs Node.js")
    command = [found.program, "--input-type=module", "--eval", SCRIPT, MODULE, kind]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    assert json.loads(printed) == [[[70000, 7]], True, False, False]
