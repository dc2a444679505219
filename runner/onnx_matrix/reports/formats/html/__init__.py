"""A document as one HTML file that needs no network."""

import base64
import hashlib
from importlib import resources
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup

from onnx_matrix import __version__, storage
from onnx_matrix.collector.folder import RUN
from onnx_matrix.printable import legible
from onnx_matrix.record import Record
from onnx_matrix.reports.document import Document
from onnx_matrix.reports.formats.html import data, graph, marks, plots
from onnx_matrix.reports.text import counted, shorten

_SCRIPTS = ("report.js", "copy.js", "charts.js", "detail.js", "grid.js", "address.js", "print.js", "start.js")
_LIMITS = {"MAX_FAILURES": 100, "MAX_TRACKS": 40, "MAX_UNFOLDED": 8, "MAX_WARNINGS": 10}


class _Origin(Record):
    """The part of run.json that says where and when."""

    started: str
    host: str
    made_by: str


def render(document: Document) -> str:
    folder = document.view.run.folder
    script = "\n".join(map(_read_resource, _SCRIPTS))
    # No `<` is left in the data, so nothing in it can end the element that holds it.
    packed = msgspec.json.encode(data.pack(document.view)).decode().replace("<", "\\u003c")
    return _template().render(
        document=document,
        origin=storage.load_cached(folder / RUN, _Origin) if folder else None,
        version=__version__,
        style=Markup(_read_resource("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(packed),
    )


def _address_of(case: str, cell: object) -> str:
    """Return the address of one result within the page, which address.js reads."""
    return "#" + urlencode({"case": legible(case), "cell": legible(str(cell))})


def _read_resource(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: legible(value) if type(value) is str else value,
    )
    environment.filters |= {
        "counted": counted,
        "kind": lambda block: type(block).__name__,
        "shorten": shorten,
    }
    environment.globals |= {"mark_of": marks.mark_of, "lay_out": graph.lay_out, "BOX_HEIGHT": graph.HEIGHT}
    environment.globals |= {"lay_out_plot": plots.lay_out, "PLOT_HEIGHT": plots.HEIGHT}
    environment.globals |= {"address_of": _address_of, **_LIMITS}
    return environment.get_template("report.html.j2")
