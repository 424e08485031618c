"""How each kind of CK kernel is built and run: tile engine GEMMs, reduce, fmha, and dispatcher GEMMs."""
