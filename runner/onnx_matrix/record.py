"""The base of the package's frozen records."""

import dataclasses
from typing import Any, dataclass_transform

import msgspec

_describe_fields = dataclasses.dataclass(init=False, repr=False, eq=False, match_args=False)


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True, weakref=True):
    """A frozen dataclass whose methods are msgspec's. `dataclasses.replace`, `asdict` and `vars` work on it.

    `@dataclass` compiles six methods for each class, which for all of ours takes a fifth of a short command.
    Here `Class.name` is not that field's default, and a default's factory is given to `msgspec.field`.
    """

    def __init_subclass__(cls) -> None:
        docstring = cls.__doc__
        # For a class with none, `dataclass` would make one of its signature, which is slow.
        cls.__doc__ = cls.__name__
        _describe_fields(cls)
        cls.__doc__ = docstring

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return msgspec.structs.asdict(self)
