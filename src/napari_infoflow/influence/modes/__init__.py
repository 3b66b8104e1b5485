"""Influence split by the target's own state: intrinsic, shared and synergistic."""
