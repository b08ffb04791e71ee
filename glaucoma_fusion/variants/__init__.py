"""Published methods that are kept for comparison. Only the registry and the builders know of them."""
