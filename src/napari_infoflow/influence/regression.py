"""Least squares on Gram matrices, with errors that come from blocks of time."""

from typing import NamedTuple

import numpy as np
from scipy import special


class Estimate(NamedTuple):
    """Coefficients, and how far leaving out each block of time moves them."""

    value: np.ndarray
    pulls: np.ndarray  # (block, coefficient)
    n_blocks: float  # in effect, where a few blocks hold most of the evidence

    @property
    def error(self) -> np.ndarray:
        return block_error(self.pulls)

    @property
    def t(self) -> np.ndarray:
        return self.value / np.where(self.error > 0, self.error, np.inf)

    @property
    def p(self) -> np.ndarray:
        """Two-sided."""
        return 2 * special.stdtr(max(self.n_blocks - 1, 0.1), -abs(self.t))

    def combine(self, weights: np.ndarray) -> "Estimate":
        return Estimate(self.value @ weights, self.pulls @ weights, self.n_blocks)


def block_error(pulls: np.ndarray) -> np.ndarray:
    """The standard error of a sum over blocks, widened where neighbouring blocks agree."""
    shared = (pulls[1:] * pulls[:-1]).sum(0).clip(0)
    return np.sqrt(((pulls**2).sum(0) + shared) * len(pulls) / max(1, len(pulls) - 1))


def inverse(gram: np.ndarray) -> np.ndarray:
    """The inverse, where empty or repeated columns get no weight of their own."""
    diagonal = np.einsum("...ii->...i", gram)
    ridge = 1e-9 * abs(diagonal) + 1e-12 * abs(diagonal).max(-1, keepdims=True, initial=0) + 1e-30
    return np.linalg.inv(gram + ridge[..., None] * np.eye(gram.shape[-1]))


def partial_out(grams: np.ndarray, count: int) -> np.ndarray:
    """Block Gram matrices of the other columns, once columns 1 to `count` are regressed out."""
    total, given = grams.sum(0), slice(1, 1 + count)
    kept = np.r_[0, 1 + count : len(total)]
    residual = np.eye(len(total))[:, kept]
    residual[given] = -inverse(total[given, given]) @ total[given, kept]
    return residual.T @ grams @ residual


def regress(grams: np.ndarray, shapes: np.ndarray) -> Estimate:
    """Regress column 0 on the mixtures of the other columns in the rows of `shapes`."""
    covariances, products = shapes @ grams[:, 1:, 1:] @ shapes.T, grams[:, 0, 1:] @ shapes.T
    covariance, product = covariances.sum(0), products.sum(0)
    value = inverse(covariance) @ product
    left_out = np.matvec(inverse(covariance - covariances), product - products)
    shares = np.einsum("bii->b", covariances) + 1e-30
    n_blocks = shares.sum() ** 2 / (shares**2).sum()
    return Estimate(value, (value - left_out) * (1 - 1 / len(grams)), n_blocks)
