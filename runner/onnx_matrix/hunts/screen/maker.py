"""The program of a child process that generates models, and compares the results with them.

It answers each line of JSON on its standard input with one on its standard output, until the input closes.
"""

import os
import sys
from dataclasses import dataclass

import msgspec

from onnx_matrix import generator
from onnx_matrix.generator import Sample, Support
from onnx_matrix.hunts.screen import packs
from onnx_matrix.hunts.screen.records import Screened, Tally

ANSWER_START = b"answer "


class Make(msgspec.Struct, tag=True):
    """Generate the models with these numbers, and keep them. The answer is their pack."""

    seed: int
    support: Support
    first: int
    stop: int


class Check(msgspec.Struct, tag=True):
    """Compare the results of consecutive models with them, and forget those. The answer is a `Checked`."""

    first: int
    results: list[str]


@dataclass
class Checked:
    tally: Tally
    notable: dict[int, Screened]
    """By number, the suspects and the models that could not be tried."""


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # for whatever a library prints
    orders = msgspec.json.Decoder(Make | Check)
    samples: dict[int, Sample] = {}
    for line in sys.stdin.buffer:
        order = orders.decode(line)
        answer = _make(order, samples) if isinstance(order, Make) else _check(order, samples)
        answers.write(b"\n" + ANSWER_START + answer + b"\n")
        answers.flush()


def _make(order: Make, samples: dict[int, Sample]) -> bytes:
    numbers = range(order.first, order.stop)
    for number in numbers:
        try:
            samples[number] = generator.generate(order.seed, number, order.support)
        except Exception as error:
            raise RuntimeError(f"Cannot generate model {number} of seed {order.seed}: {error!r}") from error
    return msgspec.json.encode(packs.pack(samples[number] for number in numbers))


def _check(order: Check, samples: dict[int, Sample]) -> bytes:
    checked = Checked(Tally(), {})
    for number, result_json in enumerate(order.results, order.first):
        sample = samples.pop(number)
        result = packs.compare(sample, result_json)
        checked.tally.count(sample, result)
        if result.state not in ("same", "unsupported"):
            checked.notable[number] = result
    return msgspec.json.encode(checked)
