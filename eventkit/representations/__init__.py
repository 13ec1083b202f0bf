"""What events are turned into: counts and rendered colour frames."""
