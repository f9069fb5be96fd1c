"""Runs a model over genomes: windows, threads, decoding and island calling."""
