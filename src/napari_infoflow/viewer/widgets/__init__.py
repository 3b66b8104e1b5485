"""Dock widgets. They hold no science, and hand results to each other through layers."""
