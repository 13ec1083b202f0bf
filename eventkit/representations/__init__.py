"""What the events of a frame are turned into: counts, colours, voxel grids, time surfaces."""
