"""From a source to a case whose values are in the blob store."""

from pathlib import Path

from onnx_matrix.cases import layout, models
from onnx_matrix.cases.case import Case, CaseSource, Generation
from onnx_matrix.cases.finding import model_in
from onnx_matrix.errors import ModelError
from onnx_matrix.storage import Blobs


def load(source: CaseSource, blobs: Blobs) -> Case:
    path = Path(source.path)
    model_path = model_in(path) if path.is_dir() else path
    if model_path is None:
        raise ModelError(f"{path} holds no model.", "Put model.onnx in it.")
    model, proto = models.read(model_path)
    for library in source.libraries:
        if not Path(library).is_file():
            raise ModelError(f"The custom-operator library {library} does not exist.", "Check the path.")
    data_sets = layout.read_data_sets(path, model, blobs) if path.is_dir() else ()
    generated = not data_sets
    if generated:
        from onnx_matrix.cases.generation import generate

        data_sets = generate(model, proto, source.generation or Generation(), blobs)
    tolerance = layout.read_tolerance(path) if path.is_dir() else None
    return Case(source.name, model, data_sets, source.path, source.libraries, tolerance, generated)
