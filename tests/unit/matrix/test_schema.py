import re

import jsonschema
import yaml

from onnx_matrix.matrix import schema
from support import ROOT
from support.releases import MATRIX


def test_the_json_schema_accepts_the_shipped_matrix_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(schema.json_schema())
    validator.check_schema(validator.schema)
    validator.validate(yaml.safe_load((ROOT / "matrix.yaml").read_text()))
    scalars_for_lists = re.sub(r"\[([^,\]]+)\]", r"\1", MATRIX)
    validator.validate(yaml.safe_load(scalars_for_lists.replace("1e-3", "0.001")))
    assert not validator.is_valid({"runtimes": [{"name": "ort", "version": "1.20"}]})


def test_the_example_in_the_manual_is_valid():
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/matrix.md").read_text(), re.DOTALL)[1]
    written = yaml.load(example, yaml.BaseLoader)
    assert len(schema.MatrixFile.model_validate(written).runtimes) == 2
