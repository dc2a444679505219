"""Whether what a file holds is what the model takes, and the casts that make it so without loss."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from onnx_matrix.cases.files.pb_files import map_of
from onnx_matrix.errors import InputError, nearest
from onnx_matrix.graph.ports import Port
from onnx_matrix.record import Record
from onnx_matrix.storage import Blobs
from onnx_matrix.values import Value, is_exotic, item_size

MAX_LISTED = 12


def required_ports(ports: Iterable[Port]) -> list[Port]:
    return [port for port in ports if not port.has_default]


def expectation(ports: Iterable[Port], side: str = "input") -> str:
    """A sentence that lists what the model expects or gives."""
    described = [f"{port.name}: {port.describe()}" for port in required_ports(ports)]
    listing = "; ".join(described[:MAX_LISTED]) or "no inputs"
    if len(described) > MAX_LISTED:
        listing += f"; and {len(described) - MAX_LISTED} more"
    verb = "expects" if side == "input" else "gives"
    return f"The model {verb} {listing}."


def find_port(name: str, ports: Sequence[Port]) -> Port | None:
    """The port of that name, or else the only one that differs from it just in letter case."""
    matches = [port for port in ports if port.name == name]
    if not matches:
        matches = [port for port in ports if port.name.casefold() == name.strip().casefold()]
    return matches[0] if len(matches) == 1 else None


class Fitter(Record):
    """Fits the contents of one file to the inputs, or to the outputs, of a model."""

    origin: str
    """The file, as errors name it."""
    side: str
    """`input` or `output`."""
    ports: Sequence[Port]
    blobs: Blobs
    notes: list[str]
    """Gets a sentence for each thing that is adjusted."""

    def port(self, name: str) -> Port:
        """The port that a name in the file means. Raises `InputError` if there is none."""
        port = find_port(name, self.ports)
        if port is None:
            remedy = expectation(self.ports, self.side)
            hint = nearest(name, [port.name for port in self.ports])
            if hint.startswith("Did"):
                remedy = f"{hint} {remedy}"
            raise InputError(f"{self.origin} has '{name}', which is not an {self.side} of the model.", remedy)
        if port.name != name:
            self.notes.append(f"'{name}' was taken for the {self.side} '{port.name}'.")
        return port

    def fit(self, item: Any, port: Port) -> Value:
        """Make a value of the port's type from a stored value, or from lists, mappings and scalars."""
        return self._fit(item, port, port.kinds)

    def _fit(self, item: Any, port: Port, kinds: tuple[str, ...]) -> Value:
        """`kinds` are the port's containers that are still to be entered."""
        if isinstance(item, Value):
            stored = self._type_bare_bytes(item, port) if item.dtype.startswith("void") else item
            if self.side == "output":
                return stored  # as it is: that it differs from what a runtime gives is for the verdict to say
            item = stored
        kind = kinds[0] if kinds else "tensor"
        inner = kinds[1:]
        match kind, item:
            case "optional", None | Value(kind="none"):
                return Value("none")
            case "optional", _:
                return self._fit(item, port, inner)
            case "sequence", list(members) | Value(kind="sequence", items=members):
                return Value("sequence", items=tuple(self._fit(member, port, inner) for member in members))
            case "map", Value(kind="map"):
                fitted = [self._fit(member, port, inner) for member in item.items[1:]]
                return Value("map", items=(item.items[0], *fitted))
            case "map", dict():
                by_key = {self._key(key, port): self._fit(item[key], port, inner) for key in item}
                if len(by_key) < len(item):
                    raise self._refusal(port, "repeats a key")
                return map_of(by_key, self.blobs)
            case "tensor", Value(kind="tensor"):
                return self._fit_tensor(item, port)
            case _, Value():
                raise self._refusal(port, f"is {item.describe()}")
            case _, dict():
                raise self._refusal(port, "is a mapping")
            case "tensor", _:
                return self._fit_tensor(self._from_literal(item, port), port)
        raise self._refusal(port, "is plain values")

    def _fit_tensor(self, value: Value, port: Port) -> Value:
        if "map" not in port.kinds:  # converters declare a map's scalars with any shape
            value = self._fit_shape(value, port)
        return self._fit_dtype(value, port)

    def _key(self, key: Any, port: Port) -> str | int:
        if port.key_dtype == "string":
            return str(key)
        text = str(key)
        if not text.removeprefix("-").isdecimal() or len(text) > 19 or abs(int(key)) >= 2**63:
            raise self._refusal(port, f"has the key '{key}', which is not a 64-bit integer")
        return int(key)

    def _from_literal(self, item: Any, port: Port) -> Value:
        from onnx_matrix.cases.files import casts

        try:
            value = casts.from_literal(item, port.dtype, self.blobs)
        except ValueError as error:
            raise self._refusal(port, str(error)) from None
        rest = (port.shape or ())[len(value.shape) :]
        if value.count == 0 and all(isinstance(size, int) for size in rest):  # `[]` cannot show them
            return replace(value, shape=(*value.shape, *rest))  # type: ignore[arg-type]
        return value

    def _fit_shape(self, value: Value, port: Port) -> Value:
        if port.shape is None or _agrees(value.shape, port.shape):
            return value
        single = (1,) * len(port.shape)
        one_element = ((), (1,))
        if value.shape in one_element and single in one_element and _agrees(single, port.shape):
            self.notes.append(f"'{port.name}' was given as {list(value.shape)} and taken as {list(single)}.")
            return replace(value, shape=single)
        if self.side == "output":
            return value
        hint = " Add the leading axis." if _agrees((1, *value.shape), port.shape) else ""
        raise self._refusal(port, f"is {value.describe()}", hint)

    def _fit_dtype(self, value: Value, port: Port) -> Value:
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

    def _type_bare_bytes(self, value: Value, port: Port) -> Value:
        """Give the port's type to bare bytes, which is how numpy saves the types that it lacks."""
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
    if len(shape) != len(declared):
        return False
    return all(size == dim for size, dim in zip(shape, declared, strict=True) if isinstance(dim, int))
