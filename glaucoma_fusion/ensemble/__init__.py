"""Which members there are, and the settings that choose and train them."""
