"""The Muon optimiser (Jordan et al., 2024), for convolutions.

torch's own takes only matrices, and works in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

import torch

_MOMENTUM = 0.9
_DAMPING = 1e-4
"""Of the largest squared singular value. Directions far below it are noise, and are not raised to full size."""
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 5


class Muon(torch.optim.Optimizer):
    """Momentum, with each layer's step made orthogonal, so that all its directions are learned equally fast."""

    def __init__(self, weights: Iterable[torch.Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Move each weight along its orthogonalised momentum."""
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._update_weights(weights, group["lr"], group["weight_decay"])

    def _update_weights(self, weights: list[torch.Tensor], lr: float, weight_decay: float) -> None:
        """Update `weights` of one shape as a batch, which needs few kernel launches."""
        for weight in weights:
            if "momentum" not in self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        momenta = [self.state[weight]["momentum"] for weight in weights]
        gradients = [cast(torch.Tensor, weight.grad) for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        matrices = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM)).flatten(2)
        if matrices.is_cuda:
            directions = orthogonalise_iteratively(matrices)
        else:
            directions = torch.stack(list(map(orthogonalised, matrices)))
        for weight, direction in zip(weights, directions.unflatten(2, weights[0].shape[1:]), strict=True):
            weight.mul_(1 - lr * weight_decay).sub_(direction, alpha=lr)


def orthogonalise_iteratively(matrices: torch.Tensor) -> torch.Tensor:
    """Bring the singular values of (n, rows, columns) `matrices` to about 1, by Newton-Schulz iteration.

    On a GPU its matrix products are much faster than an eigendecomposition, which synchronises the device.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise_iteratively(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-20)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Bring a matrix's singular values to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp_min(1e-20)
    squares, axes = torch.linalg.eigh(matrix @ matrix.T)
    return (axes * (squares.clamp_min(0) + _DAMPING * squares[-1] + 1e-20).rsqrt()) @ axes.T @ matrix
