"""Influence split by the other neighbours: unique, redundant and synergistic."""
