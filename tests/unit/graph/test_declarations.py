from onnx_matrix.graph import declarations
from onnx_matrix.graph.ports import Port, port_of
from onnx_matrix.values import Value
from support import text_model

GRAPH = """g (float[n,4] a, float[n,4] b) => (float[n,4] y) <float[2,4] p, float[2,4] q> {
    p = Abs(a)  q = Abs(b)  y = Neg(q) }"""


def corrected(*rows):
    """Return the clauses and the declared shapes, after data sets with these numbers of rows in a and b."""
    model = text_model(GRAPH)
    facts = []
    for in_a, in_b in rows:
        inputs = {"a": Value("tensor", "float32", (in_a, 4)), "b": Value("tensor", "float32", (in_b, 4))}
        facts.append(
            declarations.inferred_facts(declarations.with_shapes_of(declarations.undeclared(model), inputs))
        )
    clauses = declarations.correct(model, facts)
    entries = (*model.graph.input, *model.graph.value_info, *model.graph.output)
    return clauses, {entry.name: port_of(entry).shape[0] for entry in entries}


def test_true_declarations_stay():
    assert corrected((2, 2)) == ([], {"a": "n", "b": "n", "p": 2, "q": 2, "y": "n"})


def test_only_what_is_untrue_is_changed():
    clauses, rows = corrected((2, 5))
    assert "'q' is declared float32[2, 4] and is float32[5, 4]" in clauses
    assert (rows["a"], rows["p"], rows["q"]) == ("n", 2, 5)
    assert rows["b"] == rows["y"] != "n"


def test_a_name_may_change_its_size_between_data_sets_and_a_number_may_not():
    assert corrected((2, 2), (3, 3))[1] == {"a": "n", "b": "n", "p": None, "q": None, "y": "n"}


def test_what_the_sources_dispute_is_unknown():
    sources = [{(0, "y"): Port("y", shape=shape)} for shape in ((2, None, 4), (2, 3, 5), None)]
    assert declarations.agreed_facts(sources)[0, "y"].shape == (2, 3, None)
