"""Augmentations. Each takes Events or a Recording, and gives the same kind back."""
