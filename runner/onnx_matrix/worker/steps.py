"""The steps of a rollout: runs whose inputs come partly from the run before."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from . import codec
from .file_errors import own_file_errors
from .protocol import Value


class Carrier:
    """Holds what one step hands to the next. It keeps copies, as feeds and outputs may be overwritten."""

    def __init__(self, data_sets: list[dict[str, Value]], blobs: str) -> None:
        self._blobs = blobs
        self._sources: set[str] = set()
        for inputs in data_sets:
            self._sources.update(value["blob"] for value in inputs.values() if _has_source(value))
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, Any] = {}
        self._fed_back: dict[str, Any] = {}  # by output, what this step was fed of it

    def feeds(self, inputs: dict[str, Value]) -> dict[str, Any]:
        """Return new arrays for the next step."""
        self._inputs = {name: self._input(name, value) for name, value in inputs.items()}
        self._fed_back = {}
        for name, value in inputs.items():
            if value["kind"] == "carried":
                self._fed_back[value["blob"]] = self._inputs[name]
        self._outputs = {}
        return copy.deepcopy(self._inputs)

    def keep(self, outputs: dict[str, Any]) -> None:
        """Take note of the step's outputs."""
        self._outputs = {name: copy.deepcopy(outputs[name]) for name in self._sources if name in outputs}

    def store(self, outputs: dict[str, Any], stored_blobs: set[str]) -> dict[str, Value]:
        """Store the step's outputs. Of one that only adds entries to what it was fed, store just those."""
        values = {}
        with own_file_errors("store the outputs"):
            for name, item in outputs.items():
                added = _added_entries(item, self._fed_back.get(name))
                if added is None:
                    values[name] = codec.write(item, self._blobs, stored_blobs)
                else:
                    values[name] = codec.write(added, self._blobs, stored_blobs)
                    values[name]["items"] = [{"kind": "whole", "shape": list(_bits(item).shape)}]
        return values

    def _input(self, name: str, value: Value) -> Any:
        if value["kind"] == "kept":
            return self._inputs[name]
        if _has_source(value) and value["blob"] not in self._outputs:
            raise RuntimeError(f"The step before gave no '{value['blob']}' to make '{name}' from.")
        if value["kind"] == "carried":
            return self._outputs[value["blob"]]
        if value["kind"] == "chosen":
            return _likeliest_tokens(self._outputs[value["blob"]], value)
        with own_file_errors("read the inputs"):
            item = codec.read(value, self._blobs)
        if value["kind"] == "tensor" and value.get("items"):
            return np.concatenate([self._inputs[name], item], axis=-1)
        return item


def _has_source(value: Value) -> bool:
    return value["kind"] in ("carried", "chosen")


def _bits(item: Any) -> Any:
    return item.bits if isinstance(item, codec.Raw) else item


def _likeliest_tokens(logits: Any, tokens: Value) -> Any:
    """Return, for each row, the index of the largest logit at the last position."""
    if isinstance(logits, codec.Raw):  # bfloat16 is the upper half of a float32
        logits = (logits.bits.astype(np.uint32) << 16).view(np.float32)
    rows = logits.reshape(int(np.prod(tokens["shape"])), -1, logits.shape[-1])
    return rows[:, -1].argmax(axis=-1).astype(tokens["dtype"]).reshape(tokens["shape"])


def _added_entries(output: Any, fed: Any) -> Any:
    """Return the rest of a tensor that starts, bit for bit, with `fed` along one axis. Otherwise None."""
    new = _bits(output)
    old = _bits(fed)
    if not isinstance(new, np.ndarray) or not isinstance(old, np.ndarray):
        return None
    if new.dtype != old.dtype or new.ndim != old.ndim or new.dtype.kind not in "biufc" or not old.size:
        return None
    axes = [axis for axis in range(new.ndim) if new.shape[axis] != old.shape[axis]]
    if len(axes) != 1 or new.shape[axes[0]] < old.shape[axes[0]]:
        return None
    start, rest = np.split(new, [old.shape[axes[0]]], axis=axes[0])
    if start.tobytes() != old.tobytes():
        return None
    return codec.Raw(output.dtype, rest) if isinstance(output, codec.Raw) else rest
