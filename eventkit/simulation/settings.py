"""The simulator's settings, presets and defaults. Imports nothing heavy."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Integral

from eventkit.checks import check_choice, real
from eventkit.errors import EventkitError

INTERPOLATIONS = ("none", "blend", "flow")
DEGRADATIONS = ("dark", "bright", "blur", "mixed")
DEFAULT_PRESET = "default"
DEFAULT_INTERPOLATION = "none"
MIN_THRESHOLD = 0.01

# Far beyond any sensor. They keep a slip of units from asking for endless events.
_RANGES = {
    "pos_thres": (MIN_THRESHOLD, 100),
    "neg_thres": (MIN_THRESHOLD, 100),
    "sigma_thres": (0, 100),
    "cutoff_hz": (0, math.inf),
    "leak_rate_hz": (0, 10**6),
    "shot_noise_rate_hz": (0, 10**6),
    "refractory_period_s": (0, 10),
    "leak_jitter_fraction": (0, 1),
    "noise_rate_cov_decades": (0, 1),
    "shot_noise_bright_fraction": (0, 1),
}


@dataclass(frozen=True, kw_only=True)
class PixelSettings:
    """One sensor, under v2e's names. The defaults are the preset `default`."""

    pos_thres: float = 0.2  # the rise in log brightness that makes an ON event
    neg_thres: float = 0.2  # the fall that makes an OFF event
    sigma_thres: float = 0.03  # the spread of both between pixels
    cutoff_hz: float = 300.0  # a white pixel's bandwidth, or 0 for no low-pass
    leak_rate_hz: float = 0.01  # ON events of a pixel that sees no change
    shot_noise_rate_hz: float = 0.001  # random events of a pixel in the dark
    refractory_period_s: float = 0.0005  # the least time between two events of a pixel
    leak_jitter_fraction: float = 0.1  # the spread of the leak from frame to frame
    noise_rate_cov_decades: float = 0.1  # the spread of the leak between pixels
    shot_noise_bright_fraction: float = 0.25  # the share of shot noise that is left at white

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            object.__setattr__(self, name, real(name, getattr(self, name), low, high))


SETTINGS = tuple(field.name for field in fields(PixelSettings))
PRESETS = {
    "clean": PixelSettings(
        sigma_thres=0.02,
        cutoff_hz=0,
        leak_rate_hz=0,
        shot_noise_rate_hz=0,
        refractory_period_s=0,
        leak_jitter_fraction=0,
        noise_rate_cov_decades=0,
    ),
    "default": PixelSettings(),
    "noisy": PixelSettings(
        sigma_thres=0.05,
        cutoff_hz=30,
        leak_rate_hz=0.1,
        shot_noise_rate_hz=5,
        refractory_period_s=0,
    ),
}


def pixel_settings(preset: str = DEFAULT_PRESET, **overrides: float) -> PixelSettings:
    """A preset with some of its settings replaced: `pixel_settings("noisy", cutoff_hz=100)`."""
    check_choice("preset", preset, PRESETS)
    for name in overrides:
        check_choice("setting", name, SETTINGS)
    return replace(PRESETS[preset], **overrides)


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise EventkitError(f"the seed must be a whole number from 0 up, not {seed!r}.")
