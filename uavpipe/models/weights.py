"""A model folder's weights: numbers only, in the safetensors format. Importing this module imports torch."""

from pathlib import Path

import safetensors.torch
import torch

from uavpipe.errors import InputError
from uavpipe.models.architectures import build
from uavpipe.models.card import read_card
from uavpipe.models.catalogue import WEIGHTS
from uavpipe.models.checkpoint import load_checkpoint
from uavpipe.models.input_ranges import InputRanges, as_metadata
from uavpipe.support.files import replacing


def save_weights(network: torch.nn.Module, path: Path, ranges: InputRanges | None = None) -> None:
    """Write a network's weights as safetensors, with any ranges that let it run in 8 bits.

    Kernels go in half precision. Batch norm's statistics can exceed its range, and stay as they are.
    """
    tensors = {name: (t.half() if t.dim() > 1 else t).contiguous().cpu() for name, t in network.state_dict().items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, as_metadata(ranges) if ranges else None))


def load_weights(network: torch.nn.Module, path: Path) -> torch.nn.Module:
    """Load weights into a network, and ready it for inference."""
    try:
        tensors = safetensors.torch.load_file(path)
        if unknown := sorted(tensors.keys() - network.state_dict().keys()):
            raise InputError(f"The weights {path} don't fit the architecture in the card: it has no {unknown[0]!a}.")
        network.load_state_dict(tensors)
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"The weights {path} are damaged, or not a safetensors file.") from error
    except RuntimeError as error:
        raise InputError(f"The weights {path} don't fit the architecture and classes in the card.") from error
    return network.eval()


def load_model(path: Path) -> torch.nn.Module:
    """Load the Ultralytics model in a model folder or a checkpoint."""
    if path.is_dir():
        card = read_card(path)
        network = build(str(card.architecture), card.classes, card.parts_off, lesion_maps=card.lesion_maps)
        model = load_weights(network, path / WEIGHTS)
    else:
        model = load_checkpoint(path)
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise InputError(f"The weights {path} hold NaN or infinite values: their training diverged.")
    return model
