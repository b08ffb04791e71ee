"""The user's own columns, which `predict` and `measure` pass through as text."""

from collections.abc import Iterable, Sequence

from glaucoma_fusion.data.samples import Sample

LEADING_ROLES = ("patient", "eye", "date")
CLASH_PREFIX = "input_"

Column = tuple[str, bool]  # its name, and whether that is one of gfuse's roles or a header of the user's


class UserColumns:
    """The columns of all samples together, under names that differ from each other and from `taken`."""

    def __init__(self, samples: Sequence[Sample], taken: Iterable[str]) -> None:
        used = {name.casefold() for name in taken}
        self._inferred = [role for role in LEADING_ROLES if role not in used]
        found = dict.fromkeys(column for sample in samples for column in self._cells(sample))
        leading = [(role, True) for role in LEADING_ROLES if (role, True) in found]
        self._names: dict[Column, str] = {}
        for column in dict.fromkeys([*leading, *found]):
            name = column[0]
            while name.casefold() in used:
                name = CLASH_PREFIX + name
            used.add(name.casefold())
            self._names[column] = name

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._names.values())

    def of(self, sample: Sample) -> dict[str, str]:
        cells = self._cells(sample)
        return {name: cells.get(column, "") for column, name in self._names.items()}

    def _cells(self, sample: Sample) -> dict[Column, str]:
        """The table's own text, or else what the file's name tells. No id or date is copied out of a DICOM header."""
        inferred = () if sample.patient_from == "DICOM" else self._inferred
        roles = {role: value for role in inferred if (value := getattr(sample, role))} | dict(sample.written)
        return {(role, True): text for role, text in roles.items()} | {(n, False): text for n, text in sample.extra}
