"""Flags that several commands share, and their way into `Options`."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from onnx_matrix.api.options import Options

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def _together(*decorators: Decorator[Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _key_value_flag(name: str, example: str, convert: Callable[[str], object], help: str) -> Decorator[Any]:
    """Make a flag that is given once for each NAME=VALUE."""

    def parse(
        context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
    ) -> dict[str, object]:
        parsed = {}
        for text in texts:
            key, _, value = text.rpartition("=")
            try:
                parsed[key] = convert(value)
            except ValueError:
                key = ""
            if not key:
                raise click.BadParameter(f"Write it like {example}, not '{text}'.")
        return parsed

    return click.option(name, multiple=True, metavar=example, callback=parse, help=help)


def _size(text: str) -> int:
    if not text.strip().isdigit():
        raise ValueError(text)
    return int(text)


def _shape(text: str) -> tuple[int, ...]:
    sizes = re.split("[x,]", text.lower().strip("[]() "))
    return tuple(_size(size) for size in sizes if size)


def _bounds(text: str) -> tuple[float, float]:
    low, high = map(float, re.split(r"\.\.|,|:", text.strip("[]() ")))
    return low, high


def _bytes(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([kmgt]?)i?b?", text.lower())):
        raise click.BadParameter("Write it like 512M or 4G.")
    return int(float(match[1]) * _UNITS[match[2]])


targets = click.argument("targets", nargs=-1, metavar="[matrix.yaml | CASE...]")
one_case = click.argument("targets", nargs=-1, metavar="CASE")
json_output = click.option("--json", "json_wanted", is_flag=True, help="Print one JSON object.")
results = click.option("--results", metavar="DIR", help="Where runs are kept.  [default: results]")
on = click.option(
    "--on",
    multiple=True,
    metavar="CELL",
    help="Cells, such as ort@1.18..1.21/arm64, in place of the file's runtimes.",
)
builds = _together(
    click.option(
        "--build", multiple=True, metavar="NAME=KIND:VALUE", help="Name a wheel, index, python or image."
    ),
    click.option("--plan", metavar="FILE", help="Resolve versions as they were in this `plan --json`."),
)
selection = _together(
    click.option("--case", multiple=True, metavar="NAME", help="Keep only these cases; * is a wildcard."),
    click.option(
        "--suite",
        multiple=True,
        metavar="NAME",
        help="Bring the cases of `onnx`, `generated` or `known-faults`.",
    ),
    click.option(
        "--op", multiple=True, metavar="OPERATOR", help="Keep only a suite's cases for this operator."
    ),
    builds,
)
case_data = _together(
    click.option(
        "--inputs",
        multiple=True,
        metavar="[NAME=]FILE",
        help="A file, folder or glob: npz, npy, pb, JSON, safetensors, CSV or Parquet.",
    ),
    click.option("--allow-pickle", is_flag=True, help="Read pickled inputs, which can run code."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Seed of generated inputs."),
    click.option("--samples", type=int, metavar="N", help="How many sets of inputs to generate."),
    _key_value_flag("--shape", "INPUT=1x3x224x224", _shape, "Shape of a generated input."),
    _key_value_flag("--dim", "NAME=8", _size, "Size of a named dimension."),
    _key_value_flag("--range", "INPUT=0..255", _bounds, "Values of a generated input."),
    click.option("--rollout", type=int, metavar="N", help="Run N steps, feeding the state back."),
    _key_value_flag("--feed", "OUTPUT=INPUT", str, "What a rollout feeds back; * is a wildcard."),
    click.option("--library", multiple=True, metavar="FILE", help="A custom-operator library."),
    click.option("--golden", metavar="CELL|MODEL|FOLDER", help="What is taken as right.  [default: auto]"),
)
tolerances = _together(
    click.option("--atol", type=float, help="Absolute tolerance, as in numpy."),
    click.option("--rtol", type=float, help="Relative tolerance, as in numpy."),
    click.option("--cosine", type=float, help="Judge by the lowest cosine similarity of any row."),
    click.option("--top-k", type=int, metavar="K", help="Judge by whether each row's top K agree."),
    click.option("--ignore", multiple=True, metavar="OUTPUT", help="Do not compare this output or pattern."),
    click.option("--mask", metavar="INPUT", help="Leave out the positions where this input is 0."),
)
resources = _together(
    click.option("--memory", metavar="SIZE", callback=_bytes, help="For one case on one cell, such as 4G."),
    click.option(
        "--jobs", "-j", type=int, metavar="N", help="Runs at a time.  [default: the number of cores]"
    ),
)
execution = _together(
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="For one case on one cell.  [default: 300]"
    ),
    resources,
    click.option("--fresh", is_flag=True, help="Run again what is cached."),
    click.option("--repeat", type=int, metavar="N", help="Run each N times, to find results that vary."),
)
speed_search = _together(
    click.option("--speed", is_flag=True, help="Search for worse latency, load time or memory."),
    click.option(
        "--measure", multiple=True, metavar="NAME", help="As --speed, for only latency, load or memory."
    ),
)
security = _together(
    click.option("--tls-ca", metavar="FILE", help="The cluster's certificate authority."),
    click.option("--tls-cert", metavar="FILE", help="This machine's certificate."),
    click.option("--tls-key", metavar="FILE", help="Its key, unless the certificate's file holds it."),
    click.option("--insecure", is_flag=True, help="Allow plain TCP to a scheduler on another machine."),
)
cluster = _together(
    click.option("--scheduler", metavar="ADDRESS", help="Run the cells on this Dask cluster."), security
)
# What every command that runs cases takes.
common = _together(selection, case_data, tolerances, execution, cluster, results, json_output)


def options(flags: dict[str, Any]) -> "Options":
    """Turn parsed flags into `Options`, with progress on standard error."""
    from onnx_matrix.api.options import Options
    from onnx_matrix.cli.progress import for_stderr

    if flags.get("scheduler"):
        import logging

        logging.disable(logging.ERROR)  # Dask logs a traceback for each failure that we report in words
    given = {name: value for name, value in flags.items() if value is not None}
    return Options(**given, progress=for_stderr())
