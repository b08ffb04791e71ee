"""How networks and linear heads learn: quick, tuned and paper, on one fold at a time."""
