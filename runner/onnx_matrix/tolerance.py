"""What the user accepts as equal, in values and in speed."""

import fnmatch
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from msgspec import field

from onnx_matrix.record import Record

# It is called with one output, the golden's, and a mapping of the inputs.
MetricFunction = Callable[[Any, Any, dict[str, Any]], Any]
# A function, or the file that defines it.
MetricSource = MetricFunction | Path

SpeedMeasure = Literal["latency", "load", "memory"]
SpeedChange = Literal["worse", "better", "same", "unsettled"]
# The highest ratio of each measure that is not `worse`, unless the user states another.
SPEED_LIMITS: dict[SpeedMeasure, float] = {"latency": 1.2, "load": 1.5, "memory": 1.2}


class Rule(Record):
    """The user's limits for one output. With none stated, the default rule applies."""

    atol: float | None = None
    rtol: float | None = None
    cosine: float | None = None
    """The lowest cosine similarity allowed for any row."""
    top_k: int | None = None
    agreement: float = 1.0
    """The share of rows whose top k must agree."""
    ignore: bool = False
    mask: str | None = None
    """An input whose zeros mark the positions to leave out."""
    metric: str | None = None
    """The name of the user's own function. A rule is stored, so it never says where the code lies."""
    min: float | None = None
    max: float | None = None

    @property
    def has_bounds(self) -> bool:
        return self.atol is not None or self.rtol is not None

    @property
    def has_measures(self) -> bool:
        return self.cosine is not None or self.top_k is not None

    @property
    def is_stated(self) -> bool:
        return self.has_bounds or self.has_measures or self.metric is not None

    def over(self, weaker: "Rule") -> "Rule":
        """Return this rule, with what it leaves open taken from `weaker`.

        Limits are taken whole from one rule, so that an omitted atol or rtol is 0 and not inherited.
        """
        limits = self if self.is_stated else weaker
        ignore = self.ignore or (weaker.ignore and not self.is_stated)
        return replace(limits, ignore=ignore, mask=self.mask or weaker.mask)


class Tolerance(Record):
    """A rule for all outputs, and rules for some by name. A pattern counts once `for_outputs` expands it."""

    default: Rule = Rule()
    outputs: dict[str, Rule] = field(default_factory=dict)

    def rule(self, output: str) -> Rule:
        """Return the rule for one output. One with an entry is ignored only if that entry says so."""
        if output not in self.outputs:
            return self.default
        own = self.outputs[output]
        return replace(own.over(self.default), ignore=own.ignore)

    def for_outputs(self, outputs: Collection[str]) -> "Tolerance":
        """Return this tolerance with each pattern replaced by the names that it matches among `outputs`.

        An exact name wins over a pattern, and a pattern over one with fewer plain characters.
        """
        rules: dict[str, Rule] = {}
        for key in sorted(self.outputs, key=lambda key: (key in outputs, _plain_length(key))):
            rule = self.outputs[key]
            # A key that matches nothing is kept, so that it can be reported.
            for name in matching_outputs(key, outputs) or [key]:
                rules[name] = replace(rule.over(rules.get(name, Rule())), ignore=rule.ignore)
        return Tolerance(self.default, rules)

    def over(self, weaker: "Tolerance") -> "Tolerance":
        """Return this tolerance, with what it leaves open taken from `weaker`.

        A general limit replaces all of `weaker`'s limits. What `weaker` ignores by name stays ignored.
        """
        outputs = {}
        for name in sorted({*self.outputs, *weaker.outputs}):
            inherited = weaker.outputs.get(name, Rule())
            if self.default.is_stated:
                inherited = Rule(ignore=inherited.ignore, mask=inherited.mask)
            if name in self.outputs:
                own = self.outputs[name]
                outputs[name] = replace(own.over(inherited), ignore=own.ignore)
            else:
                outputs[name] = replace(inherited, ignore=inherited.ignore or self.default.ignore)
        return Tolerance(self.default.over(weaker.default), outputs)

    def metric_names(self) -> list[str]:
        return [rule.metric for rule in (self.default, *self.outputs.values()) if rule.metric]

    def masks_only(self) -> "Tolerance":
        """Return the default rule for every output, with this tolerance's masks."""
        outputs = {name: Rule(mask=rule.mask) for name, rule in self.outputs.items() if rule.mask}
        return Tolerance(Rule(mask=self.default.mask), outputs)

    def names_limits_for(self, output: str) -> bool:
        """Whether a limit is stated for this very output. Without one, integers are compared exactly."""
        return self.outputs.get(output, Rule()).is_stated


def matching_outputs(key: str, outputs: Collection[str]) -> list[str]:
    """Return the output of exactly that name, or else those that it matches with * and ? as wildcards."""
    if key in outputs:
        return [key]
    pattern = key.replace("[", "[[]")  # exporters put brackets in names, as in `boxes[0]`
    return [name for name in outputs if fnmatch.fnmatchcase(name, pattern)]


def _plain_length(pattern: str) -> int:
    return len(pattern) - pattern.count("*") - pattern.count("?")
