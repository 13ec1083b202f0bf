"""Drawn pedestrians, as a dataset and as a recording, to try the tools without a download."""
