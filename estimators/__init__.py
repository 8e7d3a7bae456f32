"""Distances between samples x [..., n, d] and y [..., m, d]: arrays or tensors in, tensors out."""

from wurl.estimators.distances import (
    amortized_credit,
    exact_wasserstein,
    projected_wasserstein,
    sliced_wasserstein,
    smoothed_wasserstein,
)

__all__ = [
    "amortized_credit",
    "exact_wasserstein",
    "projected_wasserstein",
    "sliced_wasserstein",
    "smoothed_wasserstein",
]
