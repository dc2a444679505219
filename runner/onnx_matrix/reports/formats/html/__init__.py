"""A run as one HTML file that needs no network."""

import base64
import hashlib
from dataclasses import dataclass
from importlib import resources

import jinja2
import msgspec
from markupsafe import Markup

from onnx_matrix import __version__, storage
from onnx_matrix.collector.folder import RUN
from onnx_matrix.reports import coverage, document, timeline
from onnx_matrix.reports.formats.html import data, graph, marks
from onnx_matrix.reports.outline import Outline
from onnx_matrix.reports.text import counted, fold_names, ordered, shorten

_SCRIPTS = ("report.js", "charts.js", "detail.js", "grid.js")
_MAX_FAILURES = 100
_MAX_LINES = 40


@dataclass(frozen=True)
class _Origin:
    """The part of run.json that says where and when."""

    started: str
    host: str
    made_by: str


def render(outline: Outline) -> str:
    run = outline.run
    script = "\n".join([*map(_packaged, _SCRIPTS), "start();"])
    # No `<` is left in the data, so nothing in it can end the element that holds it.
    packed = msgspec.json.encode(data.of_run(outline)).decode().replace("<", "\\u003c")
    lines = timeline.lines(outline)
    failures, more_failures = outline.failures(_MAX_FAILURES)
    return _template().render(
        outline=outline,
        decision=coverage.decision_with_gaps(outline),
        origin=storage.load_cached(run.folder / RUN, _Origin) if run.folder else None,
        version=__version__,
        failures=failures,
        more_failures=more_failures,
        timelines=_by_runtime(lines[:_MAX_LINES]),
        more_lines=max(0, len(lines) - _MAX_LINES),
        style=Markup(_packaged("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(packed),
    )


def _by_runtime(lines: list[timeline.Line]) -> list[tuple[list[str], list[timeline.Line]]]:
    """Each runtime's lines, with the axis of versions that they share."""
    grouped: dict[str, list[timeline.Line]] = {}
    for line in lines:
        grouped.setdefault(line.runtime, []).append(line)
    axes = [ordered(r.cell for line in group for r in line.results.values()) for group in grouped.values()]
    return [
        (list(dict.fromkeys(cell.version for cell in cells)), group)
        for cells, group in zip(axes, grouped.values(), strict=True)
    ]


def _packaged(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_packaged),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: document.legible(value) if type(value) is str else value,
    )
    environment.filters |= {"counted": counted, "fold_names": fold_names, "shorten": shorten}
    environment.globals |= {"mark_of": marks.mark_of, "lay_out": graph.lay_out, "BOX_HEIGHT": graph.HEIGHT}
    environment.tests |= {
        "table": lambda block: isinstance(block, document.Table),
        "code": lambda block: isinstance(block, document.Code),
        "graph": lambda block: isinstance(block, document.Graph),
    }
    return environment.get_template("report.html.j2")
