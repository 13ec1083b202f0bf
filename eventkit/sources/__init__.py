"""Dataset folders and label tables, read into one spec for each sample."""
