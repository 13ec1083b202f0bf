"""Datasets that have events already become stores."""
