"""What trackers write, as one tidy table."""
