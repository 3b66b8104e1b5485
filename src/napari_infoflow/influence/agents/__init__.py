"""Tracks, fields and drawn regions as agents, and the samples that pairs of them give."""
