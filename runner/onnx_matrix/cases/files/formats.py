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
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from onnx_matrix import arrays, storage
from onnx_matrix.cases.files import pickles
from onnx_matrix.cases.files.casts import finite_float
from onnx_matrix.cases.files.pb_files import LFS_POINTER
from onnx_matrix.errors import InputError
from onnx_matrix.storage import Blobs
from onnx_matrix.values import DTYPE_NUMBERS, Value

MAX_JSON_BYTES = 1 << 30
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth")
_SAFETENSORS_TYPES = {
    **{
        f"{kind[0].upper()}{bits}": f"{kind}{bits}"
        for kind in ("int", "uint", "float")
        for bits in (16, 32, 64)
    },
    "BF16": "bfloat16",
    "BOOL": "bool",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "I8": "int8",
    "U8": "uint8",
}


@dataclass(frozen=True)
class _Reader:
    path: Path
    blobs: Blobs
    allow_pickle: bool

    def read(self) -> Any:
        with self.path.open("rb") as file:
            head = file.read(len(LFS_POINTER))
            file.seek(0)
            suffix = self.path.suffix.lower()
            if head == LFS_POINTER:
                raise InputError(
                    f"{self.path} is a Git LFS pointer, not the file itself.", "Run `git lfs pull`."
                )
            if not head:
                raise InputError(f"{self.path} is empty.", "Save it again.")
            if suffix == ".safetensors":
                return self._safetensors()
            if suffix in PICKLE_SUFFIXES:
                return self._unpickled(file, "is a pickle")
            # numpy reads either of its formats under either suffix.
            if head.startswith(b"\x93NUMPY"):
                return self._npy(file)
            if head.startswith(b"PK") or suffix == ".npz":
                return self._npz(file)
            if suffix == ".npy":
                raise ValueError("it does not start as a .npy file does")
        if suffix in (".json", ".jsonl"):
            return self._json()
        raise InputError(
            f"{self.path} is in no format that is known.",
            "Use .npz, .npy, .pb, .json, .safetensors or .pkl, or a test_data_set folder.",
        )

    def _npz(self, file: IO[bytes]) -> dict[str, Any]:
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store"))]
            names = [name for name in names if not name.startswith("__MACOSX/")]
            found = []
            for name in names:
                with archive.open(name) as member:
                    found.append((name.removesuffix(".npy"), self._npy(member)))
        return self._mapping(found)

    def _npy(self, file: IO[bytes]) -> Any:
        version = np.lib.format.read_magic(file)
        read_header = (
            np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(file)
        if dtype.hasobject:
            return self._unpickled(file, "holds an array of objects, which is a pickle")
        if min(shape, default=0) < 0:
            raise ValueError("its shape is negative")
        chunks = _exactly(file, math.prod(shape) * dtype.itemsize)
        is_bits = dtype.kind == "V" and not dtype.names
        if (dtype.name in DTYPE_NUMBERS or is_bits) and dtype.byteorder != ">" and not fortran:
            return Value("tensor", dtype.name, shape, self.blobs.put_chunks(chunks))
        return self._stored(np.ndarray(shape, dtype, b"".join(chunks), order="F" if fortran else "C"))

    def _safetensors(self) -> dict[str, Value]:
        import safetensors

        try:
            entries = safetensors.deserialize(self.path.read_bytes())  # type: ignore[no-untyped-call]
        except safetensors.SafetensorError as error:
            raise ValueError(str(error)) from None
        found = {}
        for name, entry in sorted(entries):
            if entry["dtype"] not in _SAFETENSORS_TYPES:
                raise InputError(f"In {self.path}, '{name}' is {entry['dtype']}.", "Save it as a .pb file.")
            blob = self.blobs.put(entry["data"])
            found[name] = Value("tensor", _SAFETENSORS_TYPES[entry["dtype"]], tuple(entry["shape"]), blob)
        return found

    def _json(self) -> Any:
        if self.path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{self.path} is over the limit of 1 GiB for JSON.", "Save it as .npz.")
        text = storage.read_text(self.path, storage.UNICODE)
        decoder = json.JSONDecoder(object_pairs_hook=self._json_object, parse_float=finite_float)
        try:
            if self.path.suffix.lower() == ".jsonl":
                return [decoder.decode(line) for line in text.split("\n") if line.strip()]
            return decoder.decode(text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{self.path} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}.",
                "Mend that line.",
            ) from None

    def _json_object(self, pairs: list[tuple[str, Any]]) -> Any:
        fields = self._mapping(pairs)
        match fields:
            case {"polygraphy_class": "ndarray", "array": str(text)}:
                return self._npy(io.BytesIO(base64.b64decode(text, validate=True)))
            case {"polygraphy_class": "Tensor", "tensor": str(text)}:
                return self._unpickled(
                    io.BytesIO(base64.b64decode(text)), "holds torch tensors, which are pickles"
                )
            case {"polygraphy_class": "LazyArray" | "LazyNumpyArray", "values": values}:
                return values
            case {"polygraphy_class": "IterationResult", "outputs": outputs}:
                return outputs
            case {"polygraphy_class": "RunResults", "lst": list(runners)}:
                return self._one_runner(runners)
            case {"polygraphy_class": other}:
                raise InputError(
                    f"{self.path} holds a Polygraphy {other} that cannot be read.",
                    "Give a file from --save-inputs or --save-outputs.",
                )
        return fields

    def _one_runner(self, runners: list[Any]) -> Any:
        if any(iterations != runners[0][1] for _, iterations in runners):
            raise InputError(
                f"{self.path} has differing results of {', '.join(str(name) for name, _ in runners)}.",
                "Save the results of the one runner that you trust.",
            )
        return runners[0][1] if runners else []

    def _mapping(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{self.path} has '{twice}' twice.", "Remove one of them.")
        return fields

    def _unpickled(self, file: IO[bytes], what: str) -> Any:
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
        return self._stored(loaded)

    def _stored(self, item: Any) -> Any:
        if hasattr(item, "detach"):  # a tensor of torch, which the user has installed
            item = item.detach().cpu().numpy()
        if hasattr(item, "items"):
            return {key: self._stored(member) for key, member in item.items()}
        if isinstance(item, list | tuple):
            return [self._stored(member) for member in item]
        if not isinstance(item, np.ndarray | np.generic):
            return item.decode("utf-8", "surrogateescape") if isinstance(item, bytes) else item
        array = np.asarray(item)
        if array.dtype.hasobject and not all(isinstance(entry, str | bytes) for entry in array.flat):
            return self._stored(array.tolist())
        if arrays.dtype_name(array) not in DTYPE_NUMBERS:
            raise InputError(
                f"{self.path} holds {array.dtype}, which ONNX lacks.", "Save it as the model's type."
            )
        return arrays.store(array, self.blobs)


def _exactly(file: IO[bytes], size: int) -> Iterator[bytes]:
    while size:
        chunk = file.read(min(size, storage.CHUNK))
        if not chunk:
            raise ValueError("it ends early")
        size -= len(chunk)
        yield chunk
    if file.read(1):
        raise ValueError("more follows its array; save several samples as several files")


def read(path: Path, blobs: Blobs, allow_pickle: bool) -> Any:
    damage = (ValueError, TypeError, IndexError, EOFError, RuntimeError, SyntaxError, tokenize.TokenError)
    try:
        return _Reader(path, blobs, allow_pickle).read()
    except OSError as error:
        if error.filename not in (None, str(path)) or (
            error.filename is None and error.errno == errno.ENOSPC
        ):
            raise  # the store's trouble, not the file's
        raise InputError(f"Cannot read {path}: {error.strerror or error}.", "Check the file.") from None
    except (*damage, zipfile.BadZipFile, zlib.error, pickle.UnpicklingError) as error:
        said = (
            "it is nested too deeply" if isinstance(error, RecursionError) else str(error).rstrip(".")[:200]
        )
        raise InputError(f"{path} is truncated or not valid: {said}.", "Save it again.") from None
