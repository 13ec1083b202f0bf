"""What a user can say about a simulation of a dataset or a video. Light enough for `--help`."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from eventkit.checks import check_choice, real, whole
from eventkit.limits import MAX_FRAMES, check_sensor_size
from eventkit.simulation.settings import (
    DEFAULT_INTERPOLATION,
    DEFAULT_PRESET,
    DEGRADATIONS,
    INTERPOLATIONS,
    PixelSettings,
    check_seed,
    pixel_settings,
)
from eventkit.store import MAX_PICTURES

LAYOUT_NAMES = ("duke", "duke-stills", "mars", "pa100k", "pictures", "tracklets", "videos")
SAMPLE_FRAMES = 5
USUAL_FPS = 25.0


@dataclass(frozen=True, kw_only=True)
class SimulationOptions:
    """The keywords of `simulate_dataset` and `simulate_video`, besides the pixel settings.

    frames: event frames for each sample; 5 for a dataset.
    window_us: the length of one event frame; by default the time between two source frames.
    fps: the source's frame rate, in place of the layout's or the video's own.
    samples: the most samples to take from one tracklet or video of a dataset.
    pictures: how many RGB pictures a sample keeps, from 0 to 5.
    size: a (width, height) for all samples, in place of their native sizes.
    steady: whether to take out box jitter; by default in tracklets, and not in videos.
    degrade: spoil the stored pictures: "dark", "bright", "blur" or "mixed".
    """

    frames: int | None = None
    window_us: int | None = None
    fps: float | None = None
    samples: int = 1
    pictures: int = 1
    size: tuple[int, int] | None = None
    steady: bool | None = None
    degrade: str | None = None
    interpolate: str = DEFAULT_INTERPOLATION
    seed: int = 0
    preset: str = DEFAULT_PRESET
    pixel: PixelSettings

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """From flat keywords, where a pixel setting such as `pos_thres` overrides the preset."""
        own = {
            field.name: keywords.pop(field.name) for field in fields(cls) if field.name in keywords
        }
        for name in keywords:
            check_choice(
                "option", name, [field.name for field in fields(cls) + fields(PixelSettings)]
            )
        return cls(**own, pixel=pixel_settings(own.get("preset", DEFAULT_PRESET), **keywords))

    def __post_init__(self) -> None:
        for name, low, high in (
            ("frames", 1, MAX_FRAMES),
            ("window_us", 1, 10**12),
            ("samples", 1, 10**9),
            ("pictures", 0, MAX_PICTURES),
        ):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(name, value, low, high))
        if self.fps is not None:
            object.__setattr__(self, "fps", real("fps", self.fps, 0.001, 100_000))
        if self.size is not None:
            width, height = map(int, self.size)
            check_sensor_size(width, height)
            object.__setattr__(self, "size", (width, height))
        if self.degrade is not None:
            check_choice("degradation", self.degrade, DEGRADATIONS)
        check_choice("interpolation", self.interpolate, INTERPOLATIONS)
        check_seed(self.seed)
        object.__setattr__(self, "seed", int(self.seed))

    def settings(self) -> dict[str, Any]:
        """Flat and fit for JSON, as a store or a frame file records them."""
        settings = asdict(self)
        pixel = settings.pop("pixel")
        return settings | pixel
