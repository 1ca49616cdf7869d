"""LightGBM's trees as ONNX's TreeEnsemble, with no leaf that describes only a few patients."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from prognograph_core.columns.cells import MIN_PATIENTS
from prognograph_core.scoring.runner import INPUT_NAME, OUTPUT_NAME, Runner
from prognograph_trainer.model.additive import Lookup
from prognograph_trainer.model.scaler import Nodes

DOMAIN, OPSET = "ai.onnx.ml", 5
_AT_MOST, _MEMBER = 0, 6  # the operator's modes
_TENSORS = {"nodes_modes": np.uint8, "nodes_splits": float, "leaf_weights": float, "membership_values": float}

# A node of LightGBM's `dump_model`.
type Node = dict[str, Any]


def pruned(node: Node, patients_in: Callable[[Node], int]) -> Node | None:
    """Patients of a small leaf go down the other branch. None if they are too few even all together."""
    if "leaf_value" in node:
        return node if patients_in(node) >= MIN_PATIENTS else None
    left, right = (pruned(node[side], patients_in) for side in ("left_child", "right_child"))
    return node | {"left_child": left, "right_child": right} if left and right else left or right


def tree_attributes(trees: Iterable[Node | None], outputs: int) -> dict[str, np.ndarray]:
    """The operator's attributes. Trees take the outputs in turn, and one that is None adds nothing."""
    found: dict[str, list[float]] = defaultdict(list)

    def add(node: Node, output: int) -> tuple[int, bool]:
        """Its index, among the leaves or among the splits, and whether it is a leaf."""
        if "leaf_value" in node:
            found["leaf_targetids"].append(output)
            found["leaf_weights"].append(node["leaf_value"])
            return len(found["leaf_weights"]) - 1, True
        index = len(found["nodes_modes"])
        is_set = node["decision_type"] == "=="
        if is_set:
            found["membership_values"] += [*map(float, node["threshold"].split("||")), np.nan]
        # Where training had no blank, LightGBM reads one as 0, which is the mean.
        blank_goes_left = not is_set and (
            node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
        )
        found["nodes_modes"].append(_MEMBER if is_set else _AT_MOST)
        found["nodes_featureids"].append(node["split_feature"])
        found["nodes_splits"].append(0 if is_set else node["threshold"])
        found["nodes_missing_value_tracks_true"].append(blank_goes_left)
        branches = {"true": node["left_child"], "false": node["right_child"]}
        for branch in branches:
            found[f"nodes_{branch}nodeids"].append(0)
            found[f"nodes_{branch}leafs"].append(0)
        for branch, child in branches.items():
            found[f"nodes_{branch}nodeids"][index], found[f"nodes_{branch}leafs"][index] = add(child, output)
        return index, False

    for number, tree in enumerate(trees):
        found["tree_roots"].append(add(_with_a_split(tree or {"leaf_value": 0}), number % outputs)[0])
    return {name: np.array(values, _TENSORS.get(name, np.int64)) for name, values in found.items()}


def _with_a_split(tree: Node) -> Node:
    """The operator takes no tree that is only a leaf."""
    idle = {"decision_type": "<=", "threshold": 0, "missing_type": "None", "split_feature": 0}
    return idle | {"left_child": tree, "right_child": tree} if "leaf_value" in tree else tree


class Trees(nn.Module):
    """They read each predictor's standardised value or its level's rank, and NaN for a blank."""

    predictors: Tensor

    def __init__(self, nodes: Nodes, attributes: dict[str, np.ndarray], outputs: int) -> None:
        super().__init__()
        self.register_buffer("predictors", torch.tensor(np.delete(nodes.indices, nodes.outcome)))
        self.operator = TreeOperator(attributes, len(nodes) - 1, outputs)

    def forward(self, lookup: Lookup) -> Tensor:
        """[outputs, b]"""
        matrix = lookup.values.T[:, self.predictors].double()
        scores: Tensor = _Traced.apply(matrix, self.operator)
        return scores.T


class TreeOperator:
    """torch has no trees, so onnxruntime runs them for it."""

    def __init__(self, attributes: dict[str, np.ndarray], inputs: int, outputs: int) -> None:
        from onnx import TensorProto, helper, numpy_helper  # as late as the export

        self.attributes = attributes
        self.outputs = outputs
        encoded: dict[str, Any] = {
            name: numpy_helper.from_array(values) if name in _TENSORS else values.tolist()
            for name, values in attributes.items()
        }
        node = helper.make_node(
            "TreeEnsemble", [INPUT_NAME], [OUTPUT_NAME], domain=DOMAIN, n_targets=outputs, **encoded
        )
        given, answered = (
            [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", width])]
            for name, width in ((INPUT_NAME, inputs), (OUTPUT_NAME, outputs))
        )
        opsets = [helper.make_opsetid(DOMAIN, OPSET)]
        graph = helper.make_graph([node], "trees", given, answered)
        model = helper.make_model_gen_version(graph, opset_imports=opsets)
        self.runner = Runner(model.SerializeToString())


class _Traced(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Tensor, operator: TreeOperator) -> Tensor:
        return torch.from_numpy(operator.runner.run(matrix.numpy()))

    @staticmethod
    def symbolic(graph: Any, matrix: Any, operator: TreeOperator) -> Any:
        typed = {
            f"{name}_{'t' if name in _TENSORS else 'i'}": (
                torch.from_numpy(values) if name in _TENSORS else values.tolist()
            )
            for name, values in operator.attributes.items()
        }
        scores = graph.op(f"{DOMAIN}::TreeEnsemble", matrix, n_targets_i=operator.outputs, **typed)
        return scores.setType(matrix.type().with_sizes([None, operator.outputs]))
