"""`gfuse explain`: every verdict first, then the maps and sheets, the most urgent first."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from glaucoma_fusion.anatomy.drawing import output_stems
from glaucoma_fusion.data.data_source import as_sources
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.sources import Paths, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.explain import gallery, picture_files
from glaucoma_fusion.explain.methods import METHODS, MapMethods
from glaucoma_fusion.explain.overlay import overlaid
from glaucoma_fusion.explain.target import targets_of
from glaucoma_fusion.inference.prediction import Answer, Answers, Predictor
from glaucoma_fusion.members.interface import Explainable
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.system.notebook import Tabular
from glaucoma_fusion.system.output import adding_to
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.wording import counted

DEFAULT_OUT = "explanations"
SHOWN_SHEETS = 3  # in a notebook


@dataclass(frozen=True)
class Explanation:
    answer: Answer
    files: dict[str, Path] = field(default_factory=dict)  # by method, and "sheet"; empty without a diagnosis

    def to_json(self) -> dict[str, Any]:
        return {**self.answer.to_json(), "files": {kind: str(path) for kind, path in self.files.items()}}


@dataclass(frozen=True)
class Explanations(Tabular):
    images: tuple[Explanation, ...]  # in input order
    gallery: Path | None  # None for a single file
    classes: tuple[str, ...] = ()

    def table(self) -> Iterator[list[object]]:
        """The columns of `predict`, then the files."""
        header, *rows = Answers((each.answer for each in self.images), self.classes).table()
        kinds = list(dict.fromkeys(kind for each in self.images for kind in each.files))
        yield [*header, *kinds]
        for row, each in zip(rows, self.images, strict=True):
            yield [*row, *(str(each.files[kind]) if kind in each.files else None for kind in kinds)]

    def _repr_html_(self) -> str:
        """The table and the first sheets, embedded since a notebook's server may not serve their folder."""
        sheets = (each.files.get(picture_files.SHEET) for each in self.images)
        shown = [
            base64.b64encode(path.read_bytes()).decode()
            for path in islice(filter(None, sheets), SHOWN_SHEETS)
            if path.is_file()
        ]
        return super()._repr_html_() + "".join(
            f'<img alt="A sheet" src="data:image/png;base64,{png}">' for png in shown
        )

    def to_json(self) -> dict[str, Any]:
        return {"images": [each.to_json() for each in self.images], "gallery": self.gallery and str(self.gallery)}


def explain_images(
    inputs: Paths,
    run: Path | str | None = None,
    *,
    out: Path | str = DEFAULT_OUT,
    methods: Sequence[str] = METHODS,
    member: str | None = None,
    seed: int = 0,
    samples: int | None = None,
    top: int | None = None,
    specificity: float | None = None,
    prevalence: float | None = None,
    on_answer: Callable[[Answer], object] = lambda answer: None,
) -> Explanations:
    """Write a map per method and a sheet for each image that gets a diagnosis, or for the `top` most urgent.

    The maps explain the ensemble's verdict, or the vote of `member`. `on_answer` hears every answer before any map
    is begun.
    """
    mapper, out = MapMethods(tuple(methods), seed, samples), Path(out)
    if top is not None and top < 0:
        raise UsageError(f"--top must be at least 0, not {top}")
    sources = as_sources(inputs)
    images = load_inputs(sources)
    predictor = Predictor(run, specificity=specificity, prevalence=prevalence, use_masks=True)
    networks = networks_of(predictor, member)

    cards = []
    for case, answer in predictor.answers(images):
        on_answer(answer)
        cards.append(gallery.card_of(case, answer))
    order = gallery.by_urgency(cards, predictor.classes)
    queue = [index for index in order if cards[index].answer.prediction is not None][:top]
    if queue and networks:
        note(f"Drawing the maps of {counted(len(queue), 'image')}...")
    elif queue:
        note(f"No maps: {member or 'this run'} reads measurements only. The outlines on the sheet explain it.")

    namer, stems = picture_files.FileNamer(out, images), output_stems(images)
    written: dict[int, dict[str, Path]] = {}
    page = None
    with adding_to(out):
        try:
            for index in track(queue, "explaining", len(queue)):
                # Read again, so that memory does not grow with the number of photographs.
                case = predictor.preprocess(images[index])
                if case.photo is None or case.photo.digest != cards[index].digest:
                    raise GfuseError(
                        f"{images[index].path} changed while it was being explained. Run the command again."
                    )
                paths = namer.pictures(stems[index], case.photo.digest, member)
                written[index] = _draw(case, cards[index].answer, predictor, member, mapper, paths)
        finally:  # after Ctrl-C too
            if [sample.path for sample in images] != [Path(sources[0])]:
                page = gallery.write_gallery(namer, images, [(cards[index], written.get(index, {})) for index in order])
    explained = tuple(Explanation(card.answer, written.get(index, {})) for index, card in enumerate(cards))
    return Explanations(explained, page, predictor.classes)


def networks_of(predictor: Predictor, member: str | None) -> dict[str, Explainable]:
    if member is not None and member not in predictor.members:
        raise UsageError(f"--member must be one of {', '.join(predictor.members)}, not {member!r}")
    return {name: network for name, network in predictor.networks.items() if member in (None, name)}


def explained_class(answer: Answer, member: str | None) -> str | None:
    return answer.votes.get(member) if member else answer.prediction


def _draw(
    case: Case, answer: Answer, predictor: Predictor, member: str | None, mapper: MapMethods, paths: dict[str, Path]
) -> dict[str, Path]:
    from glaucoma_fusion.explain.sheet import Maps, draw_sheet

    assert case.photo
    class_name = explained_class(answer, member)
    networks = {name: each for name, each in networks_of(predictor, member).items() if name in answer.votes}
    maps = None
    if class_name and networks:
        targets = targets_of(case, networks, predictor.classes, class_name)
        original = case.photo if case.photo.scale == 1 else read_photo(case.sample.path, longest=None)
        heats = {}
        for method in mapper.methods:
            heats[method] = mapper.on_photo(method, targets, case.photo.pixels.shape)
            picture_files.save(paths[method], overlaid(original.pixels, heats[method]), case.photo.digest)
        widest = max((target.frame for target in targets), key=lambda frame: frame.side)
        maps = Maps(heats, widest, class_name, tuple(networks))
    sheet = draw_sheet(case, answer, tuple(predictor.members), maps, predictor.prevalence)
    picture_files.save(paths[picture_files.SHEET], sheet, case.photo.digest)
    return {kind: paths[kind] for kind in (*(maps.heats if maps else ()), picture_files.SHEET)}
