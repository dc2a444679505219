"""Whether what a file holds is what the model takes, and the casts that make it so without loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnx_matrix.cases.files.pb_files import map_of
from onnx_matrix.errors import InputError, nearest
from onnx_matrix.graph.ports import Port
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_exotic, item_size

_LISTED = 12


def expectation(ports: Iterable[Port], side: str = "input") -> str:
    listed = [f"{port.name}: {port.describe()}" for port in ports if not port.has_default]
    more = f"; and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
    verb = "expects" if side == "input" else "gives"
    return f"The model {verb} {'; '.join(listed[:_LISTED]) or 'no inputs'}{more}."


def find_port(name: str, ports: Sequence[Port]) -> Port | None:
    """The port of that name, or else the only one that differs from it just in letter case."""
    alike = [port for port in ports if port.name == name] or [
        port for port in ports if port.name.casefold() == name.strip().casefold()
    ]
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Fitter:
    """Fits the contents of one file to the inputs, or to the outputs, of a model."""

    origin: str
    side: str
    ports: Sequence[Port]
    blobs: Blobs
    notes: list[str]

    def port(self, name: str) -> Port:
        port = find_port(name, self.ports)
        if port is None:
            hint = nearest(name, [port.name for port in self.ports])
            raise InputError(
                f"{self.origin} has '{name}', which is not an {self.side} of the model.",
                f"{hint if hint.startswith('Did') else ''} {expectation(self.ports, self.side)}".strip(),
            )
        if port.name != name:
            self.notes.append(f"'{name}' was taken for the {self.side} '{port.name}'.")
        return port

    def fit(self, item: Any, port: Port) -> Value:
        """`item` is a stored value, or lists, mappings and scalars around stored values."""
        return self._fit(item, port, port.kinds)

    def _fit(self, item: Any, port: Port, kinds: tuple[str, ...]) -> Value:
        kind = kinds[0] if kinds else "tensor"
        stored = item if isinstance(item, Value) else None
        if stored and stored.dtype.startswith("void"):
            item = stored = self._named_bits(stored, port)
        if stored and self.side == "output":
            return stored  # as it is: that it differs from what a runtime gives is for the verdict to say
        if kind == "optional":
            empty = item is None or (stored and stored.kind == "none")
            return Value("none") if empty else self._fit(item, port, kinds[1:])
        if kind == "sequence" and (isinstance(item, list) or (stored and stored.kind == kind)):
            members = stored.items if stored else item
            return Value("sequence", items=tuple(self._fit(member, port, kinds[1:]) for member in members))
        if kind == "map" and stored and stored.kind == kind:
            members = (self._fit(member, port, kinds[1:]) for member in stored.items[1:])
            return Value("map", items=(stored.items[0], *members))
        if kind == "map" and isinstance(item, dict):
            by_key = {self._key(key, port): self._fit(item[key], port, kinds[1:]) for key in item}
            if len(by_key) < len(item):
                raise self._refusal(port, "repeats a key")
            return map_of(by_key, self.blobs)
        if kind != "tensor" or isinstance(item, dict) or (stored and stored.kind != kind):
            found = stored.describe() if stored else "a mapping" if isinstance(item, dict) else "plain values"
            raise self._refusal(port, f"is {found}")
        value = stored or self._literal(item, port)
        # Converters declare a map's scalars with any shape.
        return self._cast(value if "map" in port.kinds else self._shaped(value, port), port)

    def _key(self, key: Any, port: Port) -> str | int:
        if port.key_dtype == "string":
            return str(key)
        if not str(key).removeprefix("-").isdecimal() or len(str(key)) > 19 or abs(int(key)) >= 2**63:
            raise self._refusal(port, f"has the key '{key}', which is not a 64-bit integer")
        return int(key)

    def _literal(self, item: Any, port: Port) -> Value:
        from onnx_matrix.cases.files import casts

        try:
            value = casts.from_literal(item, port.dtype, self.blobs)
        except ValueError as error:
            raise self._refusal(port, str(error)) from None
        rest = (port.shape or ())[len(value.shape) :]
        if value.count == 0 and all(isinstance(size, int) for size in rest):  # `[]` cannot show them
            return replace(value, shape=(*value.shape, *rest))  # type: ignore[arg-type]
        return value

    def _shaped(self, value: Value, port: Port) -> Value:
        if port.shape is None or _agrees(value.shape, port.shape):
            return value
        single = (1,) * len(port.shape)
        if value.shape in ((), (1,)) and len(single) < 2 and _agrees(single, port.shape):
            self.notes.append(f"'{port.name}' was given as {list(value.shape)} and taken as {list(single)}.")
            return replace(value, shape=single)
        if self.side == "output":
            return value
        hint = " Add the leading axis." if _agrees((1, *value.shape), port.shape) else ""
        raise self._refusal(port, f"is {value.describe()}", hint)

    def _cast(self, value: Value, port: Port) -> Value:
        if value.dtype == port.dtype or not port.dtype:
            return value
        from onnx_matrix.cases.files import casts

        try:
            cast = casts.without_loss(value, port.dtype, self.blobs)
        except ValueError as error:
            raise self._refusal(
                port, f"is {value.describe()}, and {error}", f" Save it as {port.dtype}."
            ) from None
        self.notes.append(f"'{port.name}' was cast from {value.dtype} to {port.dtype}; no value changed.")
        return cast

    def _named_bits(self, value: Value, port: Port) -> Value:
        """numpy saves the types that it lacks as bare bytes."""
        if not is_exotic(port.dtype) or value.dtype != f"void{8 * item_size(port.dtype)}":
            raise self._refusal(port, "holds bytes of no known type")
        self.notes.append(f"'{port.name}' was saved with no type and read as {port.dtype}.")
        return replace(value, dtype=port.dtype)

    def _refusal(self, port: Port, fault: str, hint: str = "") -> InputError:
        return InputError(
            f"In {self.origin}, '{port.name}' {fault}.",
            expectation([replace(port, has_default=False)], self.side) + hint,
        )


def _agrees(shape: tuple[int, ...], declared: tuple[int | str | None, ...]) -> bool:
    return len(shape) == len(declared) and all(
        size == dim or not isinstance(dim, int) for size, dim in zip(shape, declared, strict=True)
    )
