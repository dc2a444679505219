"""The `qualify` section of matrix.yaml, and the waivers that a caller of the API gives in the same form."""

from collections.abc import Mapping, Sequence

from onnx_matrix.matrix import schema, syntax, validation
from onnx_matrix.matrix.document import Document, field_name
from onnx_matrix.matrix.waivers import Policy, Waiver
from onnx_matrix.tolerance import SpeedMeasure


def read_policy(document: Document, file: schema.MatrixFile, case_names: Sequence[str]) -> Policy:
    """Return the file's policy. Versions stay as typed, since a waiver may be for releases to come."""
    waivers = []
    for number, section in enumerate(file.qualify.waive):
        place = ("qualify", "waive", number)
        with document.at(*place, "cells"):
            waivers.append(_waiver(section, f"{document.path}:{document.line_of(place)}"))
    speed = _limits(file.qualify.speed) if file.qualify.speed else None
    keys_to_add, indent = _place_for_waiver(document)
    return Policy(file.qualify.strict, tuple(waivers), tuple(case_names), keys_to_add, speed, indent)


def read_speed_limits(limits: Mapping[str, float]) -> dict[SpeedMeasure, float]:
    """Return the limit of every measure, from a mapping with the keys that matrix.yaml has for them."""
    return _limits(validation.validate_section(schema.SpeedSection, limits, "speed"))


def _limits(section: schema.SpeedSection) -> dict[SpeedMeasure, float]:
    return {"latency": section.latency, "load": section.load, "memory": section.memory}


def read_waivers(entries: Sequence[Mapping[str, object]]) -> tuple[Waiver, ...]:
    """Return the waivers that these mappings describe, with the keys that matrix.yaml has for one."""
    waivers = []
    for number, entry in enumerate(entries):
        source = f"waive[{number}]"
        waivers.append(_waiver(validation.validate_section(schema.WaiverSection, entry, source), source))
    return tuple(waivers)


def _waiver(section: schema.WaiverSection, source: str) -> Waiver:
    for text in section.cells:
        syntax.parse_parts(text)  # to refuse what is no cell
    return Waiver(
        why=section.why,
        case=tuple(section.case),
        cells=tuple(section.cells),
        output=tuple(section.output),
        status=tuple(section.status),
        until=section.until.isoformat() if section.until else None,
        source=source,
        measure=tuple(section.measure),
    )


def _place_for_waiver(document: Document) -> tuple[tuple[str, ...], int | None]:
    """Return a policy's `keys_to_add` and `indent`. The file may have a key with no value."""
    sections = {field_name(key): value for key, value in document.data().items()}
    if "qualify" not in sections:
        return ("qualify", "waive"), document.indent_in(())
    settings = {field_name(key): value for key, value in (sections["qualify"] or {}).items()}
    if "waive" not in settings:
        return ("waive",), document.indent_in(("qualify",))
    if isinstance(settings["waive"], dict):  # one waiver, and no list to add to
        return (), None
    return (), document.indent_in(("qualify", "waive"))
