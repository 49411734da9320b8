"""Models where the time of each launch would go on the chip, and reports that."""
