"""Writes the encoder, generator and window critic as an ONNX graph.

The graph is laid out here, so that the file does not depend on PyTorch's changing exporters.
"""

from typing import Any

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor, nn

from streamdetect import __version__
from streamdetect.tadgan.frozen import (
    CARD_KEY,
    CHECKSUM_KEY,
    DIGITS,
    INPUT,
    OUTPUTS,
    Card,
    FrozenModel,
    sealed,
)
from streamdetect.tadgan.training.networks import LEAK, BiLstm, Tadgan

_OPSET, _IR_VERSION = 17, 8
_GATE_ORDER = (0, 3, 1, 2)  # PyTorch has input, forget, cell, output; ONNX input, output, forget, cell.


def to_onnx(model: Tadgan) -> onnx.ModelProto:
    encoder, generator, graph = model.encoder, model.generator, _Graph()
    padded = graph.add("Pad", INPUT, [0, encoder.padding, 0, 0])
    encoded = graph.lstm(encoder.lstm, graph.add("Reshape", padded, [0, -1, encoder.fold]))
    codes = graph.dense(encoder.dense, graph.add("Flatten", encoded))

    unfolded = graph.add("Reshape", graph.dense(generator.unfold, codes), [0, -1, generator.channels])
    coarse = graph.lstm(generator.coarse, unfolded)
    doubled = graph.add("Concat", coarse, coarse, axis=2)
    fine = graph.lstm(generator.fine, graph.add("Reshape", doubled, [0, -1, generator.fine.ahead.input_size]))
    values = graph.add("Flatten", graph.dense(generator.dense, fine))
    graph.add("Tanh", graph.add("Slice", values, [0], [generator.window], [1]), output=OUTPUTS[0])

    features = graph.add("Unsqueeze", INPUT, [1])
    for layer in model.window_critic.features:
        if isinstance(layer, nn.Conv1d):
            filtered = graph.add("Conv", features, layer.weight, layer.bias, strides=layer.stride)
            features = graph.add("LeakyRelu", filtered, alpha=LEAK)
    critic = graph.dense(model.window_critic.dense, graph.add("Flatten", features))
    graph.add("Reshape", critic, [-1], output=OUTPUTS[1])

    windows, rebuilt, judged = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])
        for name, shape in zip((INPUT, *OUTPUTS), ([generator.window], [generator.window], []), strict=True)
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, "tadgan", [windows], [rebuilt, judged], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="streamdetect",
        producer_version=__version__,
    )


def freeze(graph: onnx.ModelProto, card: Card) -> FrozenModel:
    """The metadata comes last and in order: protobuf reads messages laid end to end as one."""
    ending = onnx.ModelProto()
    helper.set_model_props(ending, {CARD_KEY: msgspec.json.encode(card).decode(), CHECKSUM_KEY: "0" * DIGITS})
    return FrozenModel(sealed(graph.SerializeToString() + ending.SerializeToString()))


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """An input is the name of an earlier result, or a constant."""
        output = output or f"{operator}_{len(self.nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def dense(self, layer: nn.Linear, source: str) -> str:
        return self.add("Add", self.add("MatMul", source, layer.weight.T), layer.bias)

    def lstm(self, layer: BiLstm, source: str) -> str:
        def both(name: str) -> Any:
            gates = [getattr(one, name).detach().chunk(4) for one in (layer.ahead, layer.back)]
            return np.stack([np.concatenate([one[gate].numpy() for gate in _GATE_ORDER]) for one in gates])

        steps = self.add(
            "LSTM",
            self.add("Transpose", source, perm=[1, 0, 2]),
            both("weight_ih_l0"),
            both("weight_hh_l0"),
            np.hstack([both("bias_ih_l0"), both("bias_hh_l0")]),
            direction="bidirectional",
            hidden_size=layer.ahead.hidden_size,
        )
        return self.add("Reshape", self.add("Transpose", steps, perm=[2, 0, 1, 3]), [0, 0, -1])

    def _constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name
