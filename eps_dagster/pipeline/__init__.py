"""What every kind of study shares: steps, fingerprints, reuse, gates and commits."""
