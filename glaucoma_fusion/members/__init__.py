"""The voters of an ensemble. Each kind is one file that implements `interface.Member`."""
