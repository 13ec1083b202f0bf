"""A sample on disk, and stores of many: building, reading and checking."""

MAX_PICTURES = 5  # in one sample
