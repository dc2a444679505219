"""A record is what a program would expect of a frozen dataclass."""

import copy
import dataclasses
import importlib
import json
import pickle
import weakref
from pathlib import Path

import msgspec
import pytest

import onnx_matrix
from onnx_matrix import storage
from onnx_matrix.record import Record


class Point(Record):
    x: int
    y: int = 0


class Line(Record):
    """Two points."""

    start: Point
    labels: dict[str, str] = msgspec.field(default_factory=dict)


class NamedPoint(Point, kw_only=True):
    name: str


def test_the_functions_of_dataclasses_work():
    line = Line(Point(1))
    assert dataclasses.asdict(line) == {"start": {"x": 1, "y": 0}, "labels": {}}
    assert dataclasses.replace(NamedPoint(1, name="a"), y=2) == NamedPoint(1, 2, name="a")
    assert [field.name for field in dataclasses.fields(NamedPoint)] == ["x", "y", "name"]


def test_it_can_be_read_as_any_object_is():
    line = Line(Point(1))
    assert json.dumps(line, default=vars) == '{"start": {"x": 1, "y": 0}, "labels": {}}'
    assert NamedPoint(1, name="a").__dict__ == {"x": 1, "y": 0, "name": "a"}
    assert weakref.ref(line)() is line
    assert copy.deepcopy(line) == line


def test_it_is_frozen_and_compared_by_class_and_value():
    with pytest.raises(AttributeError):
        Point(1).x = 2
    assert {Point(1), Point(1, 0), Point(2)} == {Point(1), Point(2)}
    assert Point(1) != NamedPoint(1, name="a")
    assert Point(1) != (1, 0)
    assert pickle.loads(pickle.dumps(Point(1))) == Point(1)


def test_it_is_stored_and_hashed_as_a_dataclass_is():
    plain = dataclasses.make_dataclass("Point", ["y", "x"], frozen=True)
    record = msgspec.defstruct("Point", ["y", "x"], bases=(Record,))
    assert storage.encode(record(1, 2)) == storage.encode(plain(1, 2))
    assert storage.digest(record(1, 2)) == storage.digest(plain(1, 2))


def test_a_class_keeps_its_own_docstring_or_none():
    assert (Line.__doc__, Point.__doc__) == ("Two points.", None)


def test_no_record_has_a_field_of_dataclasses_which_would_become_its_default():
    package = Path(onnx_matrix.__file__).parent
    for path in package.rglob("*.py"):
        if b"field(default" in path.read_bytes():
            parts = path.relative_to(package.parent).with_suffix("").parts
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
    records = Record.__subclasses__()
    assert "Evidence" in [record.__name__ for record in records]
    for record in records:
        assert not any(isinstance(default, dataclasses.Field) for default in record.__struct_defaults__)
