"""Decision trees, and the one grower that forests use too."""
