"""Trains both networks on labelled sequences, stills, empty ground and simulated flights."""
