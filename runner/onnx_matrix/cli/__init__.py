"""The command line: parse, call, print."""

import errno
import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from onnx_matrix import __version__
from onnx_matrix.cli import expansions, streams
from onnx_matrix.cli.output import log, print_json
from onnx_matrix.errors import MatrixError, OwnFault, SystemRefused, UsageError, nearest
from onnx_matrix.graph import onnx_modules

INTERRUPTED = 130
# git bisect reads 1 to 127 as "bad", and stops at anything higher.
_ABORT_GIT_BISECT = 128
_ONLY_PRINTING = ("plan", "schema")
# In the order of --help. Each has a module in cli/commands, imported when the command is asked for.
COMMANDS = (
    "run",
    "plan",
    "collect",
    "golden",
    "bisect",
    "explain",
    "qualify",
    "hunt",
    "worker",
    "init",
    "doctor",
    "cache",
    "schema",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise UsageError(f"'{cmd_name}' is not a command.", nearest(cmd_name, COMMANDS))
        module = importlib.import_module(f"{__name__}.commands.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="onnx-matrix")
def root() -> None:
    """Does an ONNX model give the same answer on every runtime version and platform? If not, why?

    \b
    Exit codes: 0 all as expected, 1 a finding, 3 could not tell,
                2 bad usage or input, 4 a fault of onnx-matrix.
    """


def execute(words: Sequence[str]) -> int:
    """Run one command line and give its exit code. This is the one place where errors are handled."""
    try:
        arguments = expansions.repeat_inputs_flag(words) or ["--help"]
        return int(root.main(arguments, "onnx-matrix", standalone_mode=False) or 0)
    except (KeyboardInterrupt, click.Abort):
        print(
            "\nInterrupted. Finished results are kept, and the next run goes on from them.", file=sys.stderr
        )
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("ONNX_MATRIX_TRACEBACK"):
            raise
        known = _as_matrix_error(error)
    log(f"Error: {known.message}")
    if known.remedy:
        log(known.remedy)
    if "--json" in words:
        from onnx_matrix.reports.formats import as_json

        print_json(as_json.of_error(known))
    return _failure_code(known.exit_code, words)


def _failure_code(code: int, words: Sequence[str]) -> int:
    return _ABORT_GIT_BISECT if "--git-bisect" in words else code


def _after_lost_output(error: OSError, code: int, words: Sequence[str]) -> int:
    """Give the exit code of a command whose standard output could not be written."""
    if isinstance(error, BrokenPipeError):  # as after `| head`: the reader has all that it wants
        return code
    log(f"Cannot write to standard output: {error.strerror}. Send it elsewhere, or free some space.")
    is_the_answer = "--json" in words or any(word in _ONLY_PRINTING for word in words[:1])
    if code == 0 and is_the_answer:
        return _failure_code(SystemRefused.exit_code, words)
    return code


def _as_matrix_error(error: Exception) -> MatrixError:
    """Give any exception a message, a remedy and an exit code."""
    if isinstance(error, MatrixError):
        return error
    if isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "onnx-matrix"
        return UsageError(error.format_message(), f"See `{command} --help`.")
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return SystemRefused(message, "Free some space, or run `onnx-matrix cache prune`.")
        return SystemRefused(
            message, "Check that path; ONNX_MATRIX_CACHE and --results move the folders that are written to."
        )
    return OwnFault(
        f"onnx-matrix itself failed: {type(error).__name__}: {error}",
        "Please report it, with the traceback that ONNX_MATRIX_TRACEBACK=1 prints.",
    )


def _hide_library_warnings() -> None:
    """Hide the warnings that a user can do nothing about, or has asked for."""
    warnings.filterwarnings("ignore", module=r"(pypi_simple|onnx_matrix\.packages\.pypi)\b")  # a page's style
    warnings.filterwarnings("ignore", "Unverified HTTPS request")  # to a host that the user trusts
    warnings.filterwarnings("ignore", "Sending large graph")  # from Dask


def main() -> NoReturn:
    stdout = streams.protect()
    # A CI system that cancels a job sends SIGTERM, and deserves the same clean stop as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the host multiplies no matrices
    gc.set_threshold(200_000)  # importing makes many objects and little garbage
    sys.setswitchinterval(0.0002)  # threads that wait on workers get their turn while this one imports
    _hide_library_warnings()
    onnx_modules.allow_shortcut()
    code = execute(sys.argv[1:])
    sys.stdout.flush()
    if stdout.error:
        code = _after_lost_output(stdout.error, code, sys.argv[1:])
    gc.freeze()  # skips the last garbage collection, at exit
    sys.exit(code)
