import pytest


@pytest.mark.parametrize(
    ("kind", "nodes", "highest"),
    [
        ("int64", "y = Gather(table, i)", 39),
        ("int64", "y = Gather<axis=1>(table, i)", 4),
        ("int32", "a = Cast<to=7>(i) b = Flatten(a) y = Gather(table, b)", 39),
        ("float", "a = Cast<to=7>(i) y = Gather(table, a)", 39),
        ("int64", "c = Constant<value_int=2>() a = Add(i, c) y = Gather(table, a)", 37),
        ("int64", "t = Transpose(table) y = Gather(t, i)", 4),
        ("int64", "z = Gather(table, i) y = Gather<axis=1>(table, i)", 4),
        ("int64", "a = Mul(i, i) y = Gather(table, a)", 1),
    ],
)
def test_indices_cover_their_table_and_stay_inside(generate, kind, nodes, highest):
    indices = generate(f"g ({kind}[30, 30] i) => (float[] y) {{ {nodes} }}", {"table": (40, 5)})["i"]
    assert sorted(set(indices.ravel().tolist())) == list(range(highest + 1))


@pytest.mark.parametrize(
    ("nodes", "positive"),
    [
        ("y = Log(x)", True),
        ("a = Transpose(x) b = ReduceSum(a) y = Sqrt(b)", True),
        ("y = Div(w, x)", True),
        ("c = Constant<value_float=0.5>() y = Pow(x, c)", True),
        ("c = Constant<value_float=2.0>() y = Pow(x, c)", False),
        ("y = Div(x, w)", False),
        ("a = Mul(x, x) b = ReduceMean(a) y = Sqrt(b)", False),
    ],
)
def test_values_are_positive_only_where_an_operator_needs_it(generate, nodes, positive):
    assert (
        generate(f"g (float[200] x) => (float[] y) {{ {nodes} }}", {"w": (1,)})["x"].min() > 0
    ) == positive
