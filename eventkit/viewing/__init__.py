"""Contact sheets and videos of stores, frame files and recordings."""
