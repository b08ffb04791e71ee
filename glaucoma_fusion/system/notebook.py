"""Results that turn into pandas DataFrames and show themselves in Jupyter."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, TypeVar

from glaucoma_fusion.system.wording import counted, printable

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")

SHOWN_ROWS = 20


class Tabular(ABC):
    """A result that can be read as a table."""

    @abstractmethod
    def table(self) -> Iterator[Sequence[object]]:
        """The header, then the rows."""

    def to_frame(self) -> "pandas.DataFrame":
        import pandas

        header, *rows = self.table()
        return pandas.DataFrame(rows, columns=list(header))

    def _repr_html_(self) -> str:
        header, *rows = self.table()
        lines = [_html_row(header, "th"), *(_html_row(row, "td") for row in rows[:SHOWN_ROWS])]
        rest = f"<p>{counted(len(rows), 'row')}; <code>to_frame()</code> gives all.</p>" * (len(rows) > SHOWN_ROWS)
        # The classes keep MathJax from reading the text between two dollar signs as a formula.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>{rest}'


class ResultStream(Tabular, Iterator[T]):
    """An iterator of results, each computed when it is asked for.

    As a table it holds those that are still to come. They are then computed and kept, and can still be iterated.
    """

    def __init__(self, results: Iterable[T], header: Sequence[str], row_of: Callable[[T], Iterable[object]]) -> None:
        self.header, self.row_of = tuple(header), row_of
        self._results = iter(results)
        self._kept: deque[T] = deque()

    def __next__(self) -> T:
        return self._kept.popleft() if self._kept else next(self._results)

    def table(self) -> Iterator[Sequence[object]]:
        self._kept.extend(self._results)
        yield self.header
        for result in self._kept:
            yield list(self.row_of(result))


def _html_row(cells: Sequence[object], tag: str) -> str:
    texts = ("" if cell is None else f"{round(cell, 3):g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{escape(printable(text))}</{tag}>" for text in texts) + "</tr>"
