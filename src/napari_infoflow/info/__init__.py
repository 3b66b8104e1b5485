"""Information measures on plain arrays, in bits."""
