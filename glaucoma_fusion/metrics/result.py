"""What metrics.json holds, as `train`, `fuse` and `evaluate` return it."""

from collections.abc import Iterator
from typing import Any

from glaucoma_fusion.metrics.titles import METRICS
from glaucoma_fusion.system.notebook import Tabular


class Metrics(dict[str, Any], Tabular):
    def table(self) -> Iterator[list[object]]:
        """The header, then the scores of each member and of the fusion."""
        names = [name for name in METRICS if name in self["fusion"]]
        yield ["model", *names]
        for model, summary in (*self["members"].items(), ("fusion", self["fusion"])):
            yield [model, *(summary.get(name) for name in names)]
