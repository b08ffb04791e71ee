"""How long and how fast a network learns by gradient descent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    optimizer: str = "adam"
    decay: bool = False  # whether the learning rate falls in a line to zero

    def in_words(self) -> str:
        return (
            f"{self.epochs} epochs ({self.optimizer}, learning rate {self.learning_rate:g}, "
            f"batches of {self.batch_size})"
        )
