"""What the user accepts as equal."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Rule:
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

    @property
    def has_bounds(self) -> bool:
        return self.atol is not None or self.rtol is not None

    @property
    def has_measures(self) -> bool:
        return self.cosine is not None or self.top_k is not None

    @property
    def is_stated(self) -> bool:
        return self.has_bounds or self.has_measures

    def over(self, weaker: "Rule") -> "Rule":
        """Return this rule, with what it leaves open taken from `weaker`.

        Limits are taken whole from one rule, so that an omitted atol or rtol is 0 and not inherited.
        """
        limits = self if self.is_stated else weaker
        ignore = self.ignore or (weaker.ignore and not self.is_stated)
        return replace(limits, ignore=ignore, mask=self.mask or weaker.mask)


@dataclass(frozen=True)
class Tolerance:
    """A rule for all outputs, and rules for some by name."""

    default: Rule = Rule()
    outputs: dict[str, Rule] = field(default_factory=dict)

    def rule(self, output: str) -> Rule:
        """Return the rule for one output. One with an entry is ignored only if that entry says so."""
        if output not in self.outputs:
            return self.default
        own = self.outputs[output]
        return replace(own.over(self.default), ignore=own.ignore)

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

    def masks_only(self) -> "Tolerance":
        """Return the default rule for every output, with this tolerance's masks."""
        outputs = {name: Rule(mask=rule.mask) for name, rule in self.outputs.items() if rule.mask}
        return Tolerance(Rule(mask=self.default.mask), outputs)

    def names_limits_for(self, output: str) -> bool:
        """Whether a limit is stated for this very output. Without one, integers are compared exactly."""
        return self.outputs.get(output, Rule()).is_stated
