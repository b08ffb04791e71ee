"""Published methods that are kept for comparison. Only the registry and the command line know of them."""
