"""`worker`."""

import contextlib
import logging

import click

from onnx_matrix.cli import flags
from onnx_matrix.cli.output import log


@click.command()
@click.argument("address")
@click.option(
    "--jobs", "-j", type=click.IntRange(1), metavar="N", help="Runs at a time.  [default: every core]"
)
@click.option("--no-emulation", is_flag=True, help="Take only cells that this hardware runs itself.")
@flags.security
def worker(
    address: str,
    jobs: int | None,
    no_emulation: bool,
    tls_ca: str | None,
    tls_cert: str | None,
    tls_key: str | None,
    insecure: bool,
) -> None:
    """Run cells for a Dask scheduler, until interrupted."""
    from onnx_matrix.execution.cluster.access import Access
    from onnx_matrix.execution.cluster.cluster_worker import serve

    logging.disable(logging.WARNING)  # Dask's own account of each task
    with contextlib.suppress(KeyboardInterrupt):
        serve(Access(address, tls_ca, tls_cert, tls_key, insecure), jobs, not no_emulation, log)
