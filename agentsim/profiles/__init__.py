"""A profile holds a machine's costs, which are calibrated or published, and are checked by validation."""
