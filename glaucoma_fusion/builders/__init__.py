"""What builds the weights that ship in the package."""
