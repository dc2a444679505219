"""What a file of arrays holds, as lists, mappings and scalars around stored values. No model is involved."""

import base64
import errno
import io
import json
import math
import pickle
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases.files import file_kinds, pickles
from onnx_matrix.cases.files.casts import finite_float
from onnx_matrix.errors import InputError
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPE_NUMBERS, Value

MAX_JSON_BYTES = 1 << 30
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth")
_SAFETENSORS_TYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "BOOL": "bool",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}
# What the libraries raise on a damaged file.
_DAMAGE = (
    EOFError,
    IndexError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    pickle.UnpicklingError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


class _Reader(Record):
    path: Path
    blobs: Blobs
    allow_pickle: bool

    def read(self) -> Any:
        with self.path.open("rb") as file:
            head = file.read(len(file_kinds.LFS_POINTER))
            file.seek(0)
            suffix = self.path.suffix.lower()
            file_kinds.refuse_lfs_pointer(self.path, head, InputError)
            if not head:
                raise InputError(f"{self.path} is empty.", "Save it again.")
            if suffix in file_kinds.WORKBOOK_SUFFIXES:
                raise InputError(f"{self.path} is a workbook.", "Save its sheet as CSV UTF-8.")
            if suffix == ".safetensors":
                return self._read_safetensors()
            if suffix in PICKLE_SUFFIXES:
                return self._unpickle(file, "is a pickle")
            # numpy reads either of its formats under either suffix.
            if head.startswith(b"\x93NUMPY"):
                return self._read_npy(file)
            if head.startswith(b"PK") or suffix == ".npz":
                return self._read_npz(file)
            if suffix == ".npy":
                raise ValueError("it does not start as a .npy file does")
        if suffix in (".json", ".jsonl"):
            return self._read_json()
        raise InputError(
            f"{self.path} is in no format that is known.",
            "Use .npz, .npy, .pb, .json, .safetensors or .pkl, or a test_data_set folder. "
            "Inputs can also be .csv or .parquet.",
        )

    def _read_npz(self, file: IO[bytes]) -> dict[str, Any]:
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store"))]
            names = [name for name in names if not name.startswith("__MACOSX/")]
            members = []
            for name in names:
                with archive.open(name) as member:
                    members.append((name.removesuffix(".npy"), self._read_npy(member)))
        return self._without_repeats(members)

    def _read_npy(self, file: IO[bytes]) -> Any:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, fortran, dtype = np.lib.format.read_array_header_2_0(file)
        if dtype.hasobject:
            return self._unpickle(file, "holds an array of objects, which is a pickle")
        if min(shape, default=0) < 0:
            raise ValueError("its shape is negative")
        chunks = _read_exactly(file, math.prod(shape) * dtype.itemsize)
        is_bare_bytes = dtype.kind == "V" and not dtype.names
        is_in_blob_order = dtype.byteorder != ">" and not fortran
        if (dtype.name in DTYPE_NUMBERS or is_bare_bytes) and is_in_blob_order:
            return Value("tensor", dtype.name, shape, self.blobs.put_chunks(chunks))
        return self._store_arrays(np.ndarray(shape, dtype, b"".join(chunks), order="F" if fortran else "C"))

    def _read_safetensors(self) -> dict[str, Value]:
        import safetensors

        try:
            entries = safetensors.deserialize(self.path.read_bytes())  # type: ignore[no-untyped-call]
        except safetensors.SafetensorError as error:
            raise ValueError(str(error)) from None
        values = {}
        for name, entry in sorted(entries):
            if entry["dtype"] not in _SAFETENSORS_TYPES:
                raise InputError(f"In {self.path}, '{name}' is {entry['dtype']}.", "Save it as a .pb file.")
            blob = self.blobs.put(entry["data"])
            values[name] = Value("tensor", _SAFETENSORS_TYPES[entry["dtype"]], tuple(entry["shape"]), blob)
        return values

    def _read_json(self) -> Any:
        if self.path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{self.path} is over the limit of 1 GiB for JSON.", "Save it as .npz.")
        text = storage.read_text(self.path, storage.UNICODE)
        decoder = json.JSONDecoder(object_pairs_hook=self._decode_object, parse_float=finite_float)
        try:
            if self.path.suffix.lower() == ".jsonl":
                return [decoder.decode(line) for line in text.split("\n") if line.strip()]
            return decoder.decode(text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{self.path} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}.",
                "Mend that line.",
            ) from None

    def _decode_object(self, pairs: list[tuple[str, Any]]) -> Any:
        """A JSON object as a dict, or as what it stands for if Polygraphy wrote it."""
        fields = self._without_repeats(pairs)
        match fields:
            case {"polygraphy_class": "ndarray", "array": str(text)}:
                return self._read_npy(io.BytesIO(base64.b64decode(text, validate=True)))
            case {"polygraphy_class": "Tensor", "tensor": str(text)}:
                return self._unpickle(
                    io.BytesIO(base64.b64decode(text)), "holds torch tensors, which are pickles"
                )
            case {"polygraphy_class": "LazyArray" | "LazyNumpyArray", "values": values}:
                return values
            case {"polygraphy_class": "IterationResult", "outputs": outputs}:
                return outputs
            case {"polygraphy_class": "RunResults", "lst": list(runners)}:
                return self._agreed_results(runners)
            case {"polygraphy_class": other}:
                raise InputError(
                    f"{self.path} holds a Polygraphy {other} that cannot be read.",
                    "Give a file from --save-inputs or --save-outputs.",
                )
        return fields

    def _agreed_results(self, runners: list[Any]) -> Any:
        """The iterations that all of Polygraphy's runners gave. Each runner is a name and its iterations."""
        if any(iterations != runners[0][1] for _, iterations in runners):
            raise InputError(
                f"{self.path} has differing results of {', '.join(str(name) for name, _ in runners)}.",
                "Save the results of the one runner that you trust.",
            )
        return runners[0][1] if runners else []

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{self.path} has '{twice}' twice.", "Remove one of them.")
        return fields

    def _unpickle(self, file: IO[bytes], what: str) -> Any:
        if not self.allow_pickle:
            raise InputError(
                f"{self.path} {what}, and reading one can run any code.",
                "Pass --allow-pickle if you trust it, or save plain arrays with numpy.savez.",
            )
        try:
            loaded = pickles.load(file)
        except ImportError as error:
            raise InputError(
                f"{self.path} needs the module '{error.name}'.",
                "Install it, or save plain arrays with numpy.savez.",
            ) from None
        except Exception as error:  # a pickle can raise anything
            raise pickle.UnpicklingError(str(error)) from None
        return self._store_arrays(loaded)

    def _store_arrays(self, item: Any) -> Any:
        """The item with a stored value in the place of each array inside it."""
        if hasattr(item, "detach"):  # a tensor of torch, which the user has installed
            item = item.detach().cpu().numpy()
        if hasattr(item, "items"):
            return {key: self._store_arrays(member) for key, member in item.items()}
        if isinstance(item, list | tuple):
            return [self._store_arrays(member) for member in item]
        if not isinstance(item, np.ndarray | np.generic):
            return item.decode("utf-8", "surrogateescape") if isinstance(item, bytes) else item
        array = np.asarray(item)
        if array.dtype.hasobject and not all(isinstance(entry, str | bytes) for entry in array.flat):
            return self._store_arrays(array.tolist())
        if arrays.dtype_name(array) not in DTYPE_NUMBERS:
            raise InputError(
                f"{self.path} holds {array.dtype}, which ONNX lacks.", "Save it as the model's type."
            )
        return arrays.store(array, self.blobs)


def _read_exactly(file: IO[bytes], size: int) -> Iterator[bytes]:
    """The rest of a file in chunks. Raises ValueError unless that is `size` bytes."""
    while size:
        chunk = file.read(min(size, storage.CHUNK))
        if not chunk:
            raise ValueError("it ends early")
        size -= len(chunk)
        yield chunk
    if file.read(1):
        raise ValueError("more follows its array; save several samples as several files")


def read(path: Path, blobs: Blobs, allow_pickle: bool) -> Any:
    """What the file holds, with each array stored in `blobs`."""
    try:
        return _Reader(path, blobs, allow_pickle).read()
    except OSError as error:
        is_about_another_file = error.filename not in (None, str(path))
        is_disk_full = error.filename is None and error.errno == errno.ENOSPC
        if is_about_another_file or is_disk_full:
            raise  # the store's trouble, not the file's
        raise InputError(f"Cannot read {path}: {error.strerror or error}.", "Check the file.") from None
    except _DAMAGE as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error).rstrip(".")
        raise InputError(f"{path} is truncated or not valid: {cause[:200]}.", "Save it again.") from None
