"""The lines with which repro.py stands in for missing locales, as a worker does."""

from pathlib import Path

from onnx_matrix.cases import Model, models
from onnx_matrix.graph.proto import all_nodes
from onnx_matrix.worker import locales

_OPERATOR = "StringNormalizer"
_TEMPLATE = '''\
def provide_locales():
    """Let C.UTF-8 stand in for each locale that StringNormalizer needs and this system lacks."""
    import locale
    import tempfile

    folder = tempfile.mkdtemp()
    source = next(filter(os.path.isdir, {folders!r}), None)
    for name in {names!r}:
        try:
            locale.setlocale(locale.LC_COLLATE, name)
            locale.setlocale(locale.LC_COLLATE, "C")
        except locale.Error:
            if source is None:
                print("The model needs the locale %s. Install it." % name)
                sys.exit(2)
            print("The locale %s is missing, so C.UTF-8 stands in for it." % name)
            os.symlink(source, os.path.join(folder, name))
            os.environ["LOCPATH"] = folder


if sys.platform == "linux":
    provide_locales()


'''


def script_lines(model: Model) -> str:
    """Return the code that goes before the model is run, which is none for most models."""
    if _OPERATOR not in model.ops:
        return ""
    names = sorted(filter(locales.can_stand_in_for, _locales_of(model)))
    if not names:
        return ""
    return _TEMPLATE.format(names=names, folders=locales.STAND_IN_FOLDERS)


def _locales_of(model: Model) -> set[str]:
    names = set()
    for node in all_nodes(models.parse(Path(model.path))):
        if node.op_type == _OPERATOR:
            texts = {entry.name: entry.s.decode(errors="replace") for entry in node.attribute}
            names.add(texts.get("locale", locales.DEFAULT))
    return names
