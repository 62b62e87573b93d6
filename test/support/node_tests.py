"""The ONNX standard's own tests of our ops, read from the installed package."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
from onnx import numpy_helper

from support.onnx_node import as_function


@dataclass(frozen=True, repr=False)
class NodeTest:
    name: str
    model: onnx.ModelProto
    arrays: list
    output: np.ndarray

    @property
    def mode(self):
        modes = [
            each.s.decode() for each in self.model.graph.node[0].attribute if each.name == "mode"
        ]
        return modes[0] if modes else "nearest"

    @property
    def copies(self):
        return self.mode == "nearest"

    def frozen(self):
        """With constants for all inputs but the first."""
        model = onnx.ModelProto.FromString(self.model.SerializeToString())
        for info, array in zip(model.graph.input[1:], self.arrays[1:], strict=True):
            model.graph.initializer.append(numpy_helper.from_array(array, info.name))
        del model.graph.input[1:]
        return NodeTest(self.name, model, self.arrays[:1], self.output)

    def function(self, name):
        return as_function(self.model, name)

    def inputs(self):
        return self.arrays

    def expected(self, *_):
        return self.output

    def __repr__(self):
        return self.name


@cache
def node_tests(prefixes=("test_resize", "test_upsample")):
    # Importing a module of cases registers them. `collect_testcases` would import all 200.
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case import node
        from onnx.backend.test.case.node import (  # noqa: F401
            affinegrid,
            convtranspose,
            gridsample,
            resize,
            roialign,
            upsample,
        )

    return [
        NodeTest(case.name, case.model, list(case.data_sets[0][0]), case.data_sets[0][1][0])
        for case in node._NodeTestCases
        if case.name.startswith(prefixes) and not case.name.endswith("_expanded")
    ]
