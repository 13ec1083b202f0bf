"""Studies that train several variants of the model over several seeds, and compare them."""
