"""Holds a fake class to the real bindings: a name or an argument that they would refuse is refused."""

import re

import tensorrt_bindings as real


def _split(parameters):
    """At the commas that are outside brackets."""
    return re.split(r", (?![^\[<]*[\]>])", parameters)


def _suits(value, annotation):
    name = re.split(r"\.|::", annotation)[-1]
    if re.fullmatch(r"(List|list|collections.abc.Sequence)\[.*\]", annotation):
        return isinstance(value, list) and all(type(member) is int for member in value)
    if name == "Dims":
        return isinstance(value, tuple | list | real.Dims) and tuple(real.Dims(value)) == tuple(value)
    plain = {"int": int, "SupportsInt": int, "str": str, "tuple": tuple, "list": list}
    plain |= {"buffer": bytes, "Buffer": bytes}
    if name in plain:
        return type(value) is plain[name]
    return type(value).__name__ == name or isinstance(value, getattr(real, name, ()))


def check_call(function, arguments):
    """pybind11 writes each overload's signature into the docstring."""
    signatures = re.findall(r"^(?:\d+\. )?\w*\(((?:self|arg0): .*)\) -> ", function.__doc__, re.MULTILINE)
    for signature in signatures:
        parameters = _split(signature)[1:]
        required = sum(" = " not in parameter for parameter in parameters)
        annotations = [parameter.partition(": ")[2].partition(" = ")[0] for parameter in parameters]
        if required <= len(arguments) <= len(parameters) and all(map(_suits, arguments, annotations)):
            return
    raise TypeError(f"{arguments!r} suits none of {signatures}")


class Held:
    """Stands for the real class of the same name. The fake's own names start with an underscore."""

    def __new__(cls, *arguments, **own):
        if not own:
            check_call(getattr(real, cls.__name__).__init__, arguments)
        return super().__new__(cls)

    def __init__(self, **own):
        vars(self).update(own)

    def __getattribute__(self, name):
        value = super().__getattribute__(name)
        if name.startswith("_"):
            return value
        member = getattr(getattr(real, type(self).__name__), name)
        assert callable(value) != isinstance(member, property), name
        if isinstance(member, property):
            return value

        def call(*arguments):
            check_call(member, arguments)
            return value(*arguments)

        return call

    def __setattr__(self, name, value):
        if not name.startswith("_"):
            check_call(getattr(getattr(real, type(self).__name__), name).fset, (value,))
        super().__setattr__(name, value)
