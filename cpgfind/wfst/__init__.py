"""Semirings, weighted transducers and path sums. Readable, slow, and ignorant of DNA."""
