"""`make bench` and `make gpu-check`. Not part of the installed package."""
