"""The member of `--features`: gfuse's linear head on features that were computed elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.members.entry import MemberEntry
from glaucoma_fusion.members.feature_table import MEMBER, SEEN, VIEW, FeatureTable, read_feature_table, rows_of
from glaucoma_fusion.members.interface import MemberOutput
from glaucoma_fusion.members.linear import EmbeddingMember, LinearHeadMember
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import VIEWS, View
from glaucoma_fusion.recipes.training_data import Targets, TrainingData
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import file_digest
from glaucoma_fusion.system.wording import counted, some


class GivenFeatures(EmbeddingMember):
    """It abstains on new photographs: a name alone cannot show that a row of the file belongs to one."""

    _has_said_so = False

    @property
    def _path(self) -> Path:
        assert self.context.run is None  # a finished run reads no file outside it
        return Path(self.options.features[self.spec.entry.name]).expanduser()

    @cached_property
    def _table(self) -> FeatureTable:
        return read_feature_table(self._path)

    def _stated(self, column: str, allowed: Sequence[str]) -> str:
        values = set(self._table.columns.get(column, [""]))
        if len(values) > 1 or not values <= {"", *allowed}:
            raise GfuseError(f"{self._path}: {column} must be the same in every row, and one of {', '.join(allowed)}")
        return values.pop()

    @cached_property
    def _maker(self) -> LinearHeadMember | None:
        """The member of gfuse that wrote the file. Its own head then gives its own scores."""
        entries = {name: entry for name, entry in self.options.available().items() if entry.has_features}
        entry = entries.get(self._stated(MEMBER, list(entries)))
        return entry and resolve_name(entry.implementation)(replace(self.spec, entry=entry), self.options, self.context)

    def prepare(self, samples: Sequence[Sample]) -> tuple[MemberEntry, list[str]]:
        table, name = self._table, self.spec.entry.name
        rows = rows_of([sample.image for sample in samples], table, self._path)
        if SEEN in table.columns and (seen := [table.images[row] for row in rows if table.columns[SEEN][row] == "yes"]):
            raise GfuseError(
                f"The network behind {self._path} learned from {len(seen):,} of these photographs or copies, such as "
                f"{some(seen[:1])}, and would flatter the score. Leave those images or these features out."
            )
        notes = [
            f"{name} reads {counted(table.features.shape[1], 'feature')} from {self._path.name}. Its score holds only "
            "if they were computed without these images' labels. It cannot answer for new photographs."
        ]
        if table.ignored:
            notes.append(f"Not used as features of {name}: {some(table.ignored)}.")
        view = cast(View, self._stated(VIEW, VIEWS)) or None
        reads_anatomy = bool(self._maker and self._maker.spec.entry.reads_anatomy)
        return replace(self.spec.entry, view=view, reads_anatomy=reads_anatomy), notes

    def training_features(self, data: TrainingData) -> np.ndarray:
        images = [sample.image for sample in data.pictures.samples]
        features = self._table.features[rows_of(images, self._table, self._path)]
        unknown = np.isnan(features)
        # gfuse's own measurements may have gaps, such as an unknown age.
        faulty = np.isinf(features).any(axis=1) | (unknown.all(axis=1) if self._maker else unknown.any(axis=1))
        if names := [images[row] for row in np.flatnonzero(faulty & data.pictures.usable(self.spec.view))]:
            raise GfuseError(f"{self._path} has empty or infinite values for {some(names, 3)}.")
        return features

    def details(self, data: TrainingData) -> dict[str, Any]:
        return {"digest": file_digest(self._path), "features": self.training_features(data).shape[1]}

    def targets(self, data: TrainingData) -> Targets:
        return self._maker.targets(data) if self._maker else super().targets(data)

    def fit_head(self, features: np.ndarray, targets: Targets) -> LinearHead:
        try:
            return self._maker.fit_head(features, targets) if self._maker else super().fit_head(features, targets)
        except (IndexError, ValueError) as error:
            raise GfuseError(f"No head can be fitted on the features in {self._path}: {error}") from error

    def describe(self, data: TrainingData) -> str:
        start = f"The member {self.spec.name} was an L2-regularised linear head on"
        if self._maker:
            return f"{start} the saved features of {self._maker.spec.entry.name}, fitted as that member's own."
        return f"{start} standardised features that were computed outside gfuse{self.head_in_words(data)}."

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        return np.full((len(cases), len(self.head.mean)), np.nan)

    def predict(self, cases: Sequence[Case]) -> MemberOutput:
        if all(entry.name in self.options.features for entry in self.options.entries()):
            raise GfuseError(
                "This run learned only from files of features, so it cannot answer for photographs. "
                "Train with --backbone NAME=FILE.onnx for one that can."
            )
        if not self._has_said_so:
            self._has_said_so = True
            note(
                f"{self.spec.name} abstains: it learned from a file of features, and cannot compute them. The answers "
                "are the other members' alone, so the run's scores do not hold for them."
            )
        return MemberOutput(np.full((len(cases), self.context.classes), np.nan))
