"""Image files and layers, as (t, y, x) stacks."""
