"""A sample on disk, and stores of many: building, reading and checking."""
