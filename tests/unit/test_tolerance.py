from onnx_matrix.tolerance import Rule, Tolerance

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
