"""Least squares from Gram matrices, which take one pass and add up over chunks and movies.

Column 0 is the target's future. Errors come from leaving out blocks of time and space.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

_LOUDEST = 1.5  # times the usual block's sum of squares


@dataclass(frozen=True, eq=False)
class Grams:
    """One regression's Gram matrices [block, column, column]."""

    matrices: np.ndarray
    signal: np.ndarray  # column numbers, by ring, then sector, then source
    towards: np.ndarray  # likewise; none unless the signal is whole steps

    @property
    def n_blocks(self) -> int:
        return len(self.matrices)

    @cached_property
    def total(self) -> np.ndarray:
        return self.matrices.sum(0)

    def of(self, columns: np.ndarray, ignoring: np.ndarray | None = None) -> np.ndarray:
        """Matrices of the future and `columns`, once the others are regressed out or ignored."""
        residual = residuals(self.total, columns, ignoring)
        return residual.T @ self.matrices @ residual


def residuals(total: np.ndarray, columns: np.ndarray, ignoring: np.ndarray | None) -> np.ndarray:
    """[..., column, kept]: the mixtures that `Grams.of` keeps, from [..., column, column] Grams."""
    size, kept = total.shape[-1], np.r_[0, columns]
    given = np.setdiff1d(np.arange(size), np.r_[kept, () if ignoring is None else ignoring])
    residual = np.zeros((*total.shape[:-1], len(kept)))
    residual[..., kept, np.arange(len(kept))] = 1
    others = total.take(given, -2)
    residual[..., given, :] = -solve(others.take(given, -1), others.take(kept, -1))
    return residual


def pooled(movies: Sequence[Grams]) -> Grams:
    """One regression for several movies, which are further blocks."""
    return replace(movies[0], matrices=np.concatenate([_evened(grams) for grams in movies]))


def _evened(grams: Grams) -> np.ndarray:
    """A stretch of far larger steps, as before a flock has formed, must not outvote the rest."""
    if not (len(grams.towards) and grams.n_blocks):
        return grams.matrices
    power = grams.matrices[:, :1, :1]
    return grams.matrices * np.minimum(1, _LOUDEST * np.median(power) / power)


class Coefficients(NamedTuple):
    """Coefficients [..., coefficient], and how far leaving out each block moves them."""

    value: np.ndarray
    pulls: np.ndarray  # [block, ..., coefficient]
    n_blocks: np.ndarray  # in effect, where a few blocks hold most of the evidence

    @property
    def error(self) -> np.ndarray:
        return block_error(self.pulls)

    @property
    def t(self) -> np.ndarray:
        return self.value / np.where((error := self.error) > 0, error, np.inf)

    @property
    def p(self) -> np.ndarray:
        """Two-sided."""
        return 2 * special.stdtr(np.maximum(self.n_blocks - 1, 0.1)[..., None], -abs(self.t))

    def combine(self, weights: np.ndarray) -> "Coefficients":
        return Coefficients(self.value @ weights, self.pulls @ weights, self.n_blocks)


def regress(grams: np.ndarray, shapes: np.ndarray) -> Coefficients:
    """Regress column 0 on the mixtures of the other columns in the rows of `shapes`.

    `grams` is [block, ..., column, column], and `shapes` is [..., mixture, column].
    """
    mixed = grams[..., 1:] @ np.ascontiguousarray(shapes.mT)
    return fitted(shapes @ mixed[..., 1:, :], mixed[..., 0, :])


def fitted(covariances: np.ndarray, products: np.ndarray) -> Coefficients:
    """From each block's products of some mixtures with each other, and with the future."""
    covariance, product = covariances.sum(0), products.sum(0)
    value = solve(covariance, product[..., None])[..., 0]
    left_out = solve(covariance - covariances, (product - products)[..., None])[..., 0]
    shares = np.einsum("...ii", covariances) + 1e-30
    n_blocks = shares.sum(0) ** 2 / (shares**2).sum(0)
    return Coefficients(value, (value - left_out) * (1 - 1 / len(products)), n_blocks)


def correlation(total: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The size of the correlation between column 0 and one mixture of the other columns."""
    mixed = np.matvec(total[..., 1:], shape)
    variances = np.maximum(np.vecdot(shape, mixed[..., 1:]) * total[..., 0, 0], 1e-300)
    return np.minimum(abs(mixed[..., 0]) / np.sqrt(variances), 1 - 1e-9)


def solve(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The least-squares weights, where empty or repeated columns get no weight of their own."""
    diagonal = np.einsum("...ii->...i", steadied := gram.copy())
    size = abs(diagonal)
    diagonal += 1e-9 * size + 1e-12 * size.max(-1, keepdims=True, initial=0) + 1e-30
    return products / steadied if gram.shape[-1] == 1 else np.linalg.solve(steadied, products)


def block_error(pulls: np.ndarray) -> np.ndarray:
    """The standard error of a sum over blocks, widened where neighbouring blocks agree."""
    shared = (pulls[1:] * pulls[:-1]).sum(0).clip(0)
    return np.sqrt(((pulls**2).sum(0) + shared) * len(pulls) / max(1, len(pulls) - 1))
