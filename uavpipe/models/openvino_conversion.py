"""Converts a torch network to OpenVINO. Importing this module imports torch."""

import openvino as ov
import torch


def convert_to_openvino(network: torch.nn.Module, example_input: torch.Tensor) -> ov.Model:
    """Convert `network` to a model whose input has the shape and dtype of `example_input`."""
    network(example_input)  # the head caches its anchors on the first call, which makes them constants of the graph
    program = torch.export.export(network, (example_input,))
    return ov.convert_model(program, input=[example_input.shape], share_weights=False)
