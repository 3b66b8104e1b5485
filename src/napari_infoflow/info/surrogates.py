"""Surrogate series, which keep a series' values and rhythm but lose its timing."""

from collections.abc import Iterator

import numpy as np

ITERATIONS = 12
MOST_FITS, FEWEST_FITS = 25, 2
FITTED_POINTS = 200_000


def iaaft(series: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, time) iterative amplitude-adjusted Fourier surrogates of a (time,) series.

    Each has exactly the series' values, and nearly its spectrum.
    """
    ranked, amplitudes = np.sort(series), np.abs(np.fft.rfft(series))
    surrogates = rng.permuted(np.tile(series, (count, 1)), axis=1)
    for _ in range(ITERATIONS):
        spectra = np.fft.rfft(surrogates)
        spectra *= amplitudes / np.maximum(np.abs(spectra), 1e-150)
        filtered = np.fft.irfft(spectra, len(series))
        np.put_along_axis(surrogates, filtered.argsort(1), ranked, 1)
    return surrogates


def surrogate_stream(series: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless surrogates of a (time, components) series, with its gaps in their places.

    Rotating a surrogate in time changes neither its values nor its spectrum, so a few fits
    supply thousands.
    """
    known = np.flatnonzero(np.isfinite(series).all(1))
    count = int(np.clip(FITTED_POINTS // len(known), FEWEST_FITS, MOST_FITS))
    fits = np.stack([iaaft(component, count, rng) for component in series[known].T], axis=-1)
    while True:
        for fit in fits:
            surrogate = series.copy()
            surrogate[known] = np.roll(fit, rng.integers(len(known)), axis=0)
            yield surrogate
