"""With the operators that it is given, the reference checks ONNX Runtime on scikit-learn's models."""

import numpy as np

import onnx_matrix
from onnx_matrix import Options
from support import text_model, write_case

ORT = "ort@1.32.0"
STUMP = """nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[0,0,0], nodes_values=[0.5,0.0,0.0],
    nodes_modes=["BRANCH_LT","LEAF","LEAF"], nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0],
    target_treeids=[0,0], target_nodeids=[1,2], target_ids=[0,0], target_weights=[-1.0,2.0], n_targets=1"""


def write(folder, nodes, output):
    model = text_model(f"g (float[2,1] x) => ({output} y) {{ {nodes} }}", domains=', "ai.onnx.ml" : 3')
    return write_case(folder, model, [np.float32([[-1], [1]])])


def test_a_confident_classifier_that_ends_in_a_zip_map_has_a_checked_golden(tmp_path):
    settings = (
        'classlabels_ints=[0,1], coefficients=[-15.0,15.0], intercepts=[0.0,0.0], post_transform="LOGISTIC"'
    )
    nodes = f"""l, p = ai.onnx.ml.LinearClassifier<{settings}>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s=[0,1]>(p)"""
    done = onnx_matrix.run(write(tmp_path / "sure", nodes, "seq(map(int64, float))"), ORT)
    (evidence,) = done.evidence.values()
    assert (done.results[0].status, evidence.golden.origin) == ("pass", "checked")


def test_the_transform_that_a_tree_with_one_target_loses_is_found(tmp_path):
    """onnxruntime issue 24862."""
    cases = []
    for transform in ("LOGISTIC", "NONE"):
        nodes = f'y = ai.onnx.ml.TreeEnsembleRegressor<{STUMP}, post_transform="{transform}">(x)'
        cases.append(write(tmp_path / transform, nodes, "float[2,1]"))
    done = onnx_matrix.run(cases, ORT, Options(golden="reference@latest"))
    assert [result.status for result in done.results] == ["mismatch", "pass"]
