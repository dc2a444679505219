from onnx_matrix.tolerance import Rule, Tolerance, matching_outputs

IGNORED, TIGHT = Rule(ignore=True), Rule(atol=1e-3)


def test_a_stronger_entry_brings_an_ignored_output_back():
    shared = Tolerance(outputs={"y": IGNORED})
    for own in (TIGHT, Rule(mask="m"), Rule()):
        assert Tolerance(outputs={"y": own}).over(shared).rule("y") == own


def test_an_outputs_own_entry_wins_over_ignoring_all():
    tolerance = Tolerance(IGNORED, {"y": TIGHT})
    for settings in (tolerance, Tolerance().over(tolerance), tolerance.over(Tolerance(Rule(1, 1)))):
        assert settings.rule("y") == TIGHT and settings.rule("z").ignore


def test_a_general_limit_wins_over_ignoring_all_and_not_over_ignoring_by_name():
    merged = Tolerance(TIGHT).over(Tolerance(IGNORED, {"y": IGNORED}))
    assert merged.rule("y").ignore and merged.rule("z") == TIGHT


def test_a_stronger_ignore_wins_over_a_limit():
    shared = Tolerance(outputs={"y": TIGHT})
    assert Tolerance(outputs={"y": IGNORED}).over(shared).rule("y").ignore
    assert Tolerance(IGNORED).over(shared).rule("y").ignore


def test_limits_are_taken_whole_from_the_strongest_source():
    matrix = Tolerance(Rule(rtol=1), {"y": Rule(cosine=0.9, mask="m"), "z": Rule(ignore=True)})
    merged = Tolerance(Rule(atol=2)).over(matrix)
    assert [merged.rule(name) for name in "xyz"] == [Rule(2), Rule(2, mask="m"), Rule(2, ignore=True)]
    assert Tolerance().over(matrix).rule("y") == Rule(cosine=0.9, mask="m")


def test_a_name_wins_over_a_pattern_and_a_pattern_over_a_wider_one_or_a_general_limit():
    outputs = ["logits", "kv.0.key", "kv.0.value", "kv.1.key"]
    written = {"kv.1.key": TIGHT, "kv.?.key": Rule(rtol=1), "kv.*": IGNORED}
    tolerance = Tolerance(Rule(5), written).for_outputs(outputs)
    assert [tolerance.rule(name) for name in outputs] == [Rule(5), Rule(rtol=1), Rule(5, ignore=True), TIGHT]


def test_a_name_that_holds_a_wildcard_or_a_bracket_stands_for_itself_alone():
    outputs = ["a*", "ab", "b?", "bc", "y[0]", "y[1]", "y0"]
    for name in ("a*", "b?", "y[0]"):
        assert matching_outputs(name, outputs) == [name]
    assert matching_outputs("y[*]", outputs) == ["y[0]", "y[1]"]
    assert matching_outputs("A*", outputs) == matching_outputs("y[0]", ["y0"]) == []
