"""Small models with parts that one sample of noise does not reach."""

import numpy as np
from onnx import helper, parser

_HEADER = '<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": {}, "com.microsoft": 1, "local": 1]>\n'
_TOKENIZER = 't = com.microsoft.Tokenizer<mark=0, mincharnum=1, pad_value="#", tokenexp="[a-z]+">(x)'


def parsed(graph, ml=3):
    return parser.parse_model(_HEADER.format(ml) + graph)


def choice(inputs, condition, bias=1.0):
    """A model that adds `bias` to x where the nodes in `condition` make `c` true."""
    return parsed(f"""g (float[n, 4] x, {inputs}) => (float[n, 4] y) {{
        {condition}
        y = If(c) <then_branch = a () => (float[n, 4] t) {{
                       b = Constant<value_float={bias}>()
                       t = Add(x, b)
                   }},
                   else_branch = b () => (float[n, 4] e) {{ e = Neg(x) }}>
    }}""")


def by_rate(bias=1.0):
    return choice("int64 rate", "k = Constant<value_int=22050>() c = Equal(rate, k)", bias)


def forest_node(source, centres, spread, trees=3, depth=3, changed_leaf=None):
    """A regressor of full trees that split the range around each column's centre."""
    random = np.random.default_rng(0)
    nodes = []
    for tree in range(trees):
        boxes = {0: [(centre - spread, centre + spread) for centre in centres]}
        for node in range(2 ** (depth + 1) - 1):
            feature = int(random.integers(len(centres)))
            low, high = boxes[node][feature]
            cut = low + (high - low) * random.uniform(0.3, 0.7)
            for child, part in ((2 * node + 1, (low, cut)), (2 * node + 2, (cut, high))):
                boxes[child] = list(boxes[node])
                boxes[child][feature] = part
            nodes.append((tree, node, feature, cut, node >= 2**depth - 1))
    tree_ids, node_ids, features, cuts, are_leaves = zip(*nodes, strict=True)
    leaves = [(tree, node) for tree, node, _, _, is_leaf in nodes if is_leaf]
    weights = random.normal(size=len(leaves))
    if changed_leaf is not None:
        weights[changed_leaf] += 0.5
    return helper.make_node(
        "TreeEnsembleRegressor",
        [source],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree_ids,
        nodes_nodeids=node_ids,
        nodes_featureids=features,
        nodes_values=cuts,
        nodes_modes=["LEAF" if is_leaf else "BRANCH_LEQ" for is_leaf in are_leaves],
        nodes_truenodeids=[2 * node + 1 for node in node_ids],
        nodes_falsenodeids=[2 * node + 2 for node in node_ids],
        target_treeids=[tree for tree, _ in leaves],
        target_nodeids=[node for _, node in leaves],
        target_ids=[0] * len(leaves),
        target_weights=weights.tolist(),
    )


def forest(inputs="float[n, 3] x", steps="f = Identity(x)", centres=(500, -40, 9000), spread=30, **options):
    """A model in which the nodes in `steps` make the features `f` of a forest."""
    model = parsed(f"g ({inputs}) => (float[?, 1] y) {{ {steps} }}")
    model.graph.node.append(forest_node("f", centres, spread, **options))
    return model


def scaled_forest(**options):
    steps = "f = ai.onnx.ml.Scaler<offset=[700.0, -5.0, 3000.0], scale=[0.1, -4.0, 0.002]>(x)"
    return forest(steps=steps, centres=(0, 0, 0), spread=2, **options)


def word_counts(mode="TF", splitter=_TOKENIZER):
    """Counts three words and two pairs of words in each text."""
    return parsed(f"""g (string[n] x) => (float[n, 5] y) {{
        {splitter}
        y = TfIdfVectorizer<mode="{mode}", min_gram_length=1, max_gram_length=2, max_skip_count=0,
            ngram_counts=[0, 3], ngram_indexes=[0, 1, 2, 3, 4], weights=[1.0, 1.0, 1.0, 1.0, 1.0],
            pool_strings=["red", "green", "blue", "blue", "red", "dark", "green"]>(t)
    }}""")


def weighted_map(last_weight):
    return parsed(f"""g (map(string, float) x) => (float[1, 5] y)
        <float[5] w = {{1, 1, 1, 1, {last_weight}}}> {{
        v = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b", "c", "d", "e"]>(x)
        y = Mul(v, w)
    }}""")


def patch_detector():
    """Fires only on a large bright patch, which noise does not have."""
    return parsed("""g (float[n, 1, 48, 48] x) => (float[n, 1, 4, 4] y)
        <float gain = {20}, float bar = {15}> {
        mean = AveragePool<kernel_shape=[12, 12], strides=[12, 12]>(x)
        raised = Mul(mean, gain)
        logit = Sub(raised, bar)
        y = Sigmoid(logit)
    }""")
