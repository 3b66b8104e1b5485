"""What every part shares: errors, units, the grid, tracks as rows, and neighbour search."""
