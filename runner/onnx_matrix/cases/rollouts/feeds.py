"""Which output of a model is fed to which input."""

import re
from collections.abc import Mapping, Sequence

from onnx_matrix.cases.case import Model, Rollout
from onnx_matrix.errors import InputError, nearest
from onnx_matrix.graph.ports import Port

MIN_STEPS = 2
MAX_STEPS = 10_000
_HOW_TO_FEED = "Name the pairs, as in `feed: {next_state: state}` or --feed next_state=state."
_MAX_LISTED = 8
# Words that tell an output from the input that it renews.
_NEW = {"present", "presents", "new", "next", "updated"}
_OF_OUTPUTS = _NEW | {"out", "output", "final", "last", "n", "y"}
_OF_INPUTS = {"past", "prev", "previous", "old", "in", "input", "init", "initial"}
_STATEFUL = re.compile(r"state|cache|key|value|kv|hidden|cell|mem|context|^[hc]\b")


def resolve(asked: Rollout, model: Model, case: str) -> Rollout:
    """Return the rollout with one exact pair for each output that is fed back, or refuse it."""
    if not asked.steps:
        raise InputError(f"{case} has a `feed` and no `rollout`.", "Add the number of steps.")
    if not MIN_STEPS <= asked.steps <= MAX_STEPS:
        raise InputError(
            f"A rollout cannot have {asked.steps:,} steps.", f"Ask for {MIN_STEPS} to {MAX_STEPS:,}."
        )
    feed = _expanded(asked.feed, model, case) if asked.feed else _usual_pairs(model)
    if not feed:
        raise InputError(
            f"{case} has no state to roll out: no output ({_listed(model.outputs)}) is named as the "
            f"next value of an input ({_listed(model.inputs)}).",
            f"{_HOW_TO_FEED} For a model without state, leave `rollout` out.",
        )
    outputs = {port.name: port for port in model.outputs}
    inputs = {port.name: port for port in model.inputs}
    sources: dict[str, str] = {}
    for output, name in feed.items():
        if name in sources:
            raise InputError(
                f"In {case}, both '{sources[name]}' and '{output}' would be fed to '{name}'.", _HOW_TO_FEED
            )
        sources[name] = output
        if not _may_fit(outputs[output], inputs[name]):
            raise misfit(case, output, outputs[output].describe(), inputs[name])
    return Rollout(asked.steps, feed)


def misfit(case: str, output: str, described: str, port: Port) -> InputError:
    """Return the error for an output that the input which it is fed to cannot take."""
    return InputError(
        f"In {case}, '{output}' is {described} and cannot be fed to '{port.name}', "
        f"which is {port.describe()}.",
        "Feed each input from an output of its own type and shape, with `feed` or --feed.",
    )


def shapes_may_agree(shape: Sequence[int | str | None] | None, port: Port) -> bool:
    """Whether a tensor of this shape may have the rank and the fixed sizes that the port declares."""
    if shape is None or port.shape is None:
        return True
    if len(shape) != len(port.shape):
        return False
    pairs = zip(shape, port.shape, strict=True)
    return all(one == other for one, other in pairs if isinstance(one, int) and isinstance(other, int))


def _may_fit(output: Port, port: Port) -> bool:
    if output.dtype and port.dtype and output.dtype != port.dtype:
        return False
    if "optional" not in (output.kind, port.kind) and output.kinds != port.kinds:
        return False
    return shapes_may_agree(output.shape, port)


def _expanded(patterns: Mapping[str, str], model: Model, case: str) -> dict[str, str]:
    """Return the pairs that the user's names and patterns stand for. A name wins over a pattern."""
    outputs = model.output_names
    inputs = [port.name for port in model.inputs]
    feed: dict[str, str] = {}
    for source, target in sorted(patterns.items(), key=lambda pair: "*" in pair[0]):
        if source.count("*") != target.count("*"):
            raise InputError(
                f"The feed '{source}: {target}' has more * on one side.",
                "Each * on the right stands for what that on the left matched.",
            )
        expression = "(.*)".join(map(re.escape, source.split("*")))
        matches = list(filter(None, map(re.compile(expression).fullmatch, outputs)))
        if not matches:
            remedy = nearest(source, outputs)
            if source in inputs:
                remedy = "That is an input: write the output first, and then the input that it is fed to."
            raise InputError(f"{case} has no output '{source}' to feed back.", remedy)
        for match in matches:
            pieces = zip(target.split("*"), (*match.groups(), ""), strict=True)
            name = feed.setdefault(match[0], "".join(fixed + matched for fixed, matched in pieces))
            if name not in inputs:
                message = f"{case} has no input '{name}' to feed '{match[0]}' to."
                raise InputError(message, nearest(name, inputs))
    return feed


def _usual_pairs(model: Model) -> dict[str, str]:
    """Pair each output with the one input whose name differs from its own only as new does from old."""
    inputs_by_stem: dict[str, list[str]] = {}
    for port in model.inputs:
        for stem in _input_stems(port.name):
            inputs_by_stem.setdefault(stem, []).append(port.name)
    feed = {}
    for output in model.output_names:
        is_renewal = not _NEW.isdisjoint(_words(output))
        for stem in _output_stems(output):
            names = [name for name in inputs_by_stem.get(stem, ()) if name != output]
            if len(names) == 1 and (is_renewal or _STATEFUL.search(stem)):
                feed[output] = names[0]
                break
    return feed


def _words(name: str) -> list[str]:
    """Split a name at its punctuation, digits and capitals: `stateN` gives state and n."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def _stem(name: str, dropped: set[str]) -> str:
    """Return the name's words without the `dropped`. Optimum has `key_values` in a past's name alone."""
    stem = " ".join(word for word in _words(name) if word not in dropped)
    return stem.removeprefix("key values").strip()


def _input_stems(name: str) -> set[str]:
    stem = _stem(name, _OF_INPUTS)
    # h0 is the first h, and so is hx.
    return {stem, stem.removesuffix(" 0"), re.sub(r"^([hc])[xi]\b", r"\1", stem)}


def _output_stems(name: str) -> list[str]:
    """Return the stems that the output's input may have, the likeliest first."""
    stem = re.sub(r"^([hc])[noty]\b", r"\1", _stem(name, _OF_OUTPUTS))
    if re.fullmatch("[hc] 1", stem):
        return [stem, stem[0]]
    return [stem]


def _listed(ports: Sequence[Port]) -> str:
    names = [port.name for port in ports[:_MAX_LISTED]]
    if len(ports) > _MAX_LISTED:
        names.append("...")
    return ", ".join(names) or "none"
