"""Field of view, disc, cup, vessels and their measurements."""
