"""Sources, manifests, image reading, audit and folds. No Keras."""
