"""Fits a model to sequence, with or without evidence of where the islands are."""
