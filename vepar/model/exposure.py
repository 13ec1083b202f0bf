"""Brings every picture to one brightness and contrast, as a camera's automatic exposure would."""

from torch import Tensor

MID_GREY = 127.5
CONTRAST = 0.35  # a well-exposed picture's standard deviation, with black at -1 and white at 1
FAINTEST = 0.02  # contrast below this is noise, and is not brought up in full


def levelled(pictures: Tensor) -> Tensor:
    """(..., H, W, 3) from 0 to 255, as floats. The channels share one gain, so hues stay."""
    values = pictures.flatten(-3) / MID_GREY
    centred = values - values.mean(-1, keepdim=True)
    contrast = centred.square().mean(-1, keepdim=True).sqrt()
    gain = MID_GREY * CONTRAST / (contrast + FAINTEST)
    return (MID_GREY + gain * centred).unflatten(-1, pictures.shape[-3:])
