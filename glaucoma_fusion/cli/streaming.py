"""Printing results one by one, as they are ready."""

import json
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from glaucoma_fusion.system.spreadsheet import csv_writer

if TYPE_CHECKING:
    from glaucoma_fusion.system.notebook import ResultStream

T = TypeVar("T")


def printed_as_csv(results: "ResultStream[T]") -> Iterator[T]:
    """Yield each result once it is printed. The header waits for the first, so a failed start prints nothing."""
    writer = csv_writer(sys.stdout)
    for index, result in enumerate(results):
        if index == 0:
            writer.writerow(results.header)
        writer.writerow(results.row_of(result))
        sys.stdout.flush()
        yield result


def printed_as_json(results: Iterator[T], to_json: Callable[[T], Any], indent: int | None = None) -> Iterator[T]:
    """The same, as the items of one JSON array."""
    opening = "["
    for result in results:
        text = json.dumps(to_json(result), indent=indent, ensure_ascii=False, allow_nan=False)
        margin = " " * (indent or 0)
        print(opening, margin + text.replace("\n", "\n" + margin), sep="\n", end="", flush=True)
        opening = ","
        yield result
    print("\n]" if opening == "," else "[]")
