"""The part of a check of regions that is for products which may round their operand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx_matrix import storage
from onnx_matrix.execution import Outcome
from onnx_matrix.graph.products import Product
from onnx_matrix.graph.regions import own_value
from onnx_matrix.judging.products import ProductCheck
from onnx_matrix.values import Values


class ProductChecks:
    """Checks each product on the operand that it had in the cell."""

    def __init__(
        self, products: Sequence[Product], declared: Mapping[str, Product], tensors: Sequence[Values]
    ) -> None:
        """`products` are the severed model's, and `declared` says how the cell's model lets each round.

        `tensors` has the cell's inputs and cuts for each data set.
        """
        self._tensors = tensors
        self._as_declared = {product: declared.get(product.result, product) for product in products}

    def inputs(self, data_set: int) -> Values:
        """Return the rows that the severed model is to multiply."""
        return {product.rows: self._check(product, data_set).rows() for product in self._as_declared}

    def with_legal_results(self, severed: Outcome) -> tuple[Outcome, set[str]]:
        """Return the outcome with the legal result of each product that is nearest to the cell's.

        Also return the results that a kernel with a rounding of its own could have given in every data set.
        """
        doubtful = {product.result for product in self._as_declared}
        outputs = [dict(values) for values in severed.outputs]
        for data_set, values in enumerate(outputs):
            for product in self._as_declared:
                name = own_value(product.result)
                got = self._tensors[data_set][product.result]
                legal = self._check(product, data_set).nearest(got, values[name])
                values[name] = legal.value
                if not legal.may_round_otherwise:
                    doubtful.discard(product.result)
        return replace(severed, outputs=tuple(outputs)), doubtful

    def _check(self, product: Product, data_set: int) -> ProductCheck:
        operand = self._tensors[data_set][product.operand]
        declared = self._as_declared[product]
        return ProductCheck(operand, declared.block_size, declared.to_bfloat16, storage.cached_blobs())
