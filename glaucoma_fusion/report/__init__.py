"""Tables, plots and HTML. No Keras."""
