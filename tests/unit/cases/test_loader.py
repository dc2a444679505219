import subprocess
import sys

from support import CASES


def test_small_case_folders_load_without_the_heavy_imports(empty_cache):
    program = f"""
import pathlib, sys
from onnx_matrix import storage
from onnx_matrix.graph import onnx_modules
onnx_modules.allow_shortcut()
from onnx_matrix.cases import CaseSource, loader
for path in filter(pathlib.Path.is_dir, pathlib.Path({str(CASES)!r}).iterdir()):
    loader.load(CaseSource("case", str(path)), storage.cached_blobs())
print(sorted(sys.modules.keys() & {{"numpy", "onnx", "ml_dtypes", "json"}}))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['json']"
