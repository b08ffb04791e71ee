"""The rules' names, apart from their code so that `gfuse --help` need not import NumPy."""

RULES = ("vote", "mean", "weighted", "stack")
