"""Results of the influence analysis as layers, for tracked cells, PIV regions and labels alike."""
