"""Boxes on a recording become samples: a picture and the event frames of the same box."""
