"""A folder of EventPAR's shape, from pictures and their labels."""

import json

import cv2
import numpy as np

import eventkit as ek
from eventkit.simulation.stills import move_still


def write_eventpar(root, pictures, labels):
    """Each sample's five raw pictures differ in their first pixel, and the degraded are darker."""
    for number, picture in enumerate(pictures):
        folder = root / f"p{number:03}"
        greys, _ = move_still(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), steps=5, seed=number)
        events = ek.simulate(greys, np.arange(len(greys)) * 20_000, preset="clean")
        ek.write(events, folder / "event_streams/all.npz")
        for k, frame in enumerate(ek.render(ek.to_frames(events).frames)):
            picture[0, 0] = 40 * k
            parts = {
                "rgb_raw": picture,
                "rgb_degraded": picture // 2,
                "event_frames": frame[k:, :, ::-1],
            }
            for name, pixels in parts.items():
                (folder / name).mkdir(exist_ok=True)
                cv2.imwrite(str(folder / name / f"{k:04}.bmp"), pixels)
    rows = {f"p{number:03}": [*row, *[0] * (50 - len(row))] for number, row in enumerate(labels)}
    (root / "reordered_all.json").write_text(json.dumps(rows))
    return rows
