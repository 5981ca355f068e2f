"""A BERT encoder's safetensors as an int8 ONNX graph, made without PyTorch. Importing this needs the extra."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_RUNTIME = "com.microsoft"  # ONNX Runtime's own operators
_WEIGHT_PEAK = 63  # with 8 bits, the products overflow on processors that have AVX2 and no VNNI
_ROWS_AT_ONCE = 8192


def write(weights: Path, config: Mapping[str, Any], target: Path) -> None:
    """The graph takes the `input_ids` of one text, and gives a vector for each token.

    The weights go to a file beside it, which the runtime maps: only the words in use take memory.
    """
    with safe_open(weights, "np") as tensors:
        graph = _Graph(tensors, config)
        hidden = graph.embeddings()
        for number in range(config["num_hidden_layers"]):
            hidden = graph.layer(f"encoder.layer.{number}", hidden)
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    output = helper.make_tensor_value_info(hidden, TensorProto.FLOAT, [1, "tokens", config["hidden_size"]])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bert", [ids], [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    )
    data = target.with_suffix(".data")
    onnx.save_model(model, target, save_as_external_data=True, location=data.name)
    shutil.copymode(target, data)  # onnx makes it private, and an image's builder is seldom its user


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, tensors: Any, config: Mapping[str, Any]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._tensors = tensors
        self._config = config

    def embeddings(self) -> str:
        codes, scales = self._vocabulary()
        words = self._node("Cast", self._node("Gather", self._constant(codes), "input_ids"), to=TensorProto.FLOAT)
        words = self._node("Mul", words, self._node("Gather", self._constant(scales), "input_ids"))

        first_segment = self._tensors.get_tensor("embeddings.token_type_embeddings.weight")[0]
        positions = self._tensors.get_tensor("embeddings.position_embeddings.weight") + first_segment
        length = self._node("Shape", "input_ids", start=1)
        used = self._node("Slice", self._constant(positions), self._constant(np.zeros(1, np.int64)), length)
        return self._normalised_sum("embeddings", words, used)

    def layer(self, name: str, hidden: str) -> str:
        projections = [self._dense(f"{name}.attention.self.{part}", hidden) for part in ("query", "key", "value")]
        heads = self._config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *projections, domain=_RUNTIME, num_heads=heads)
        attended = self._dense(f"{name}.attention.output.dense", attended)
        hidden = self._normalised_sum(f"{name}.attention.output", attended, hidden)

        wide = self._node("Gelu", self._dense(f"{name}.intermediate.dense", hidden), domain=_RUNTIME)
        return self._normalised_sum(f"{name}.output", self._dense(f"{name}.output.dense", wide), hidden)

    def _vocabulary(self) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
        table = self._tensors.get_slice("embeddings.word_embeddings.weight")
        rows = table.get_shape()[0]
        starts = range(0, rows, _ROWS_AT_ONCE)
        codes, scales = zip(*(_quantised(table[at : min(at + _ROWS_AT_ONCE, rows)], 127) for at in starts), strict=True)
        return np.concatenate(codes), np.concatenate(scales)

    def _dense(self, name: str, source: str) -> str:
        codes, scales = _quantised(self._tensors.get_tensor(f"{name}.weight"), _WEIGHT_PEAK)
        weights = self._constant(codes.T), self._constant(scales.ravel())
        no_zero_point = ""
        bias = self._stored(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", source, *weights, no_zero_point, bias, domain=_RUNTIME)

    def _normalised_sum(self, name: str, first: str, second: str) -> str:
        weights = self._stored(f"{name}.LayerNorm.weight"), self._stored(f"{name}.LayerNorm.bias")
        total = self._node("Add", first, second)
        return self._node("LayerNormalization", total, *weights, epsilon=self._config["layer_norm_eps"])

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _stored(self, name: str) -> str:
        return self._constant(self._tensors.get_tensor(name))

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def _quantised(rows: NDArray[np.float32], peak: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers, and the scale of each row."""
    scales = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12) / np.float32(peak)
    return np.rint(rows / scales).astype(np.int8), scales
