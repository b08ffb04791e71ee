"""Answers for new photographs."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.anatomy.locator import Disc
from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, load_weights, weight_files
from glaucoma_fusion.anatomy.outline_doubt import outline_flags
from glaucoma_fusion.anatomy.runtime import running_on, threads_for
from glaucoma_fusion.anatomy.staging import cupping_of
from glaucoma_fusion.anatomy.statuses import DISC_FAULTS
from glaucoma_fusion.audit.facts import ImageFacts, inspect
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import Paths, load_inputs
from glaucoma_fusion.fusion.rules import Fuser, check_operating_point
from glaucoma_fusion.inference import decisions
from glaucoma_fusion.inference.checkpoints import Batch
from glaucoma_fusion.inference.user_columns import UserColumns
from glaucoma_fusion.metrics.probabilities import ABSTAINED, disease_score, most_probable
from glaucoma_fusion.networks.feature_extractor import BATCH_SIZE
from glaucoma_fusion.preprocessing.cases import Case, preprocess
from glaucoma_fusion.runs.folder import FUSION_FILE, RECORD_FILE, Run, open_run
from glaucoma_fusion.system.cluster import Cluster, connect
from glaucoma_fusion.system.devices import Device, choose_device
from glaucoma_fusion.system.notebook import ResultStream, Tabular
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.threads import cores, in_threads, one_ahead

EXTRA_COLUMNS = (
    "votes",
    "cdr_vertical",
    "cdr_area",
    "cupping",
    "flags",
    "outlines",
    "disease_probability",
    "decided_by",
)
GPU_FROM = 100  # photographs a core; with fewer, `auto` stays on the CPU, where no Keras has to start


@dataclass(frozen=True)
class Answer:
    image: str
    status: str  # "ok", or why there is no prediction
    failed: bool = False  # the file could not be read
    prediction: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)  # fused, by class
    votes: dict[str, str] = field(default_factory=dict)  # by member; one that abstains is left out
    members: dict[str, dict[str, float]] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    cdr_vertical: float | None = None
    cdr_area: float | None = None
    cupping: str | None = None
    outlines: str | None = None  # "given" or "measured"
    p_disease: float | None = None  # of any class but the healthy one
    threshold: float | None = None  # on `p_disease`; None where a vote or the highest of several scores decides
    decided_by: str | None = None  # reads on from the probability: "above the threshold of 41%", "by 4 of 5 votes"
    disc: Disc | None = None  # in pixels of `Photo.pixels`
    user_columns: dict[str, str] = field(default_factory=dict)  # the input table's other cells, from `predict`

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Answer":
        return replace(cls(**value), flags=tuple(value["flags"]), disc=value["disc"] and Disc(**value["disc"]))


Reply = tuple[Answer, ImageFacts | None]


class Predictor:
    """A run, loaded once. Without `run`, the ready model. With `use_masks`, a sample's masks are its outlines."""

    def __init__(
        self,
        run: Path | str | None = None,
        *,
        specificity: float | None = None,
        prevalence: float | None = None,
        device: str = "cpu",
        use_masks: bool = False,
    ) -> None:
        check_operating_point(specificity, prevalence)
        self.run = open_run(run)
        self.classes = self.run.classes
        self.use_masks = use_masks
        chosen = choose_device(device)
        # A GPU does not round as the fundus network's 8 bits do. That moves some crops by a pixel, and with them more
        # verdicts than the rule for a faster path allows, so it has to be asked for by name.
        keeps_to_cpu = device == "auto" and load_weights(self.run.framing.anatomy).fundus
        self.anatomy_device: Device = "cpu" if keeps_to_cpu else chosen
        self.members = {name: self.run.member(name, chosen) for name in self.run.record.members}
        self.networks = {name: maps for name, member in self.members.items() if (maps := member.explainable())}
        self._fuser = Fuser.from_json(self.run.fusion)
        self._fuse = partial(self._fuser.apply, specificity=specificity, prevalence=prevalence)
        # The share of diseased eyes that the probabilities assume; None if the run does not record it.
        self.prevalence = prevalence or (1 - self._fuser.shares[0] if self._fuser.shares else None)

    @cached_property
    def threshold(self) -> float | None:
        """The probability of disease at which the verdict turns, if a threshold decides."""
        return decisions.decision_threshold(self._fuse, tuple(self.members), len(self.classes))

    def preprocess(self, sample: Sample) -> Case:
        views = {member.spec.view for member in self.members.values()}
        appearance = any(member.reads_appearance for member in self.members.values())
        with running_on(self.anatomy_device):
            return preprocess(sample, self.run.framing, views, use_masks=self.use_masks, appearance=appearance)

    def answers(self, samples: Iterable[Sample]) -> Iterator[tuple[Case, Answer]]:
        cases = in_threads(self.preprocess, samples, threads_for(self.anatomy_device))
        size = max(BATCH_SIZE["gpu"], 4 * cores())
        for batch in one_ahead(iter(lambda: list(islice(cases, size)), [])):
            yield from zip(batch, self._answer_batch(batch), strict=True)

    def inspected_answers(self, samples: Iterable[Sample]) -> Iterator[tuple[Case, Answer, ImageFacts | None]]:
        """With the audit's facts about each photograph that could be read."""

        def with_facts(answered: tuple[Case, Answer]) -> tuple[Case, Answer, ImageFacts | None]:
            case, answer = answered
            with running_on(self.anatomy_device):
                return case, answer, inspect(case.photo) if case.photo else None

        return in_threads(with_facts, self.answers(samples), threads_for(self.anatomy_device))

    def _answer_batch(self, cases: Sequence[Case]) -> Iterator[Answer]:
        probabilities = {name: np.full((len(cases), len(self.classes)), np.nan) for name in self.members}
        out_of_distribution = np.zeros(len(cases))  # the networks that say so, less those that do not
        for name, member in self.members.items():
            if rows := [row for row, case in enumerate(cases) if member.spec.view in case.frames]:
                output = member.predict([cases[row] for row in rows])
                probabilities[name][rows] = output.probabilities
                if output.out_of_distribution is not None:
                    out_of_distribution[rows] += np.where(output.out_of_distribution, 1, -1 + 1e-6)
        fused = self._fuse(probabilities)
        p_disease = disease_score(fused.probabilities).tolist()
        for row, case in enumerate(cases):
            index = fused.prediction[row]
            if index == ABSTAINED:
                status, flags = case.refusal or "no member could answer", case.findings.flags if case.findings else ()
                yield Answer(case.sample.image, status, failed=case.photo is None, flags=tuple(flags))
                continue
            members = {name: p[row] for name, p in probabilities.items() if not np.isnan(p[row, 0])}
            votes = {name: self.classes[int(most_probable(p))] for name, p in members.items()}
            cdr = case.anatomy.cdr if case.anatomy else None
            yield Answer(
                image=case.sample.image,
                status="ok",
                prediction=self.classes[index],
                probabilities=self._by_class(fused.probabilities[row]),
                votes=votes,
                members={name: self._by_class(p) for name, p in members.items()},
                flags=self._flags(case, fused.uncertain[row], votes, out_of_distribution[row] > 0),
                cdr_vertical=cdr.vertical if cdr else None,
                cdr_area=cdr.area if cdr else None,
                cupping=cupping_of(cdr.vertical) if cdr else None,
                outlines=("given" if case.anatomy and case.anatomy.given else "measured") if cdr else None,
                p_disease=p_disease[row],
                threshold=self.threshold,
                decided_by=self._decided_by(self.classes[index], p_disease[row], votes),
                disc=case.anatomy.disc if case.anatomy else None,
            )

    def _decided_by(self, prediction: str, p_disease: float, votes: dict[str, str]) -> str:
        if self.threshold is not None:
            return decisions.by_threshold(p_disease, self.threshold, diseased=prediction != self.classes[0])
        if self._fuser.rule == "vote" and len(votes) > 1:
            return decisions.by_votes(votes, prediction)
        return decisions.BY_HIGHEST_SCORE

    def _by_class(self, probabilities: np.ndarray) -> dict[str, float]:
        return dict(zip(self.classes, probabilities.tolist(), strict=True))

    def _flags(self, case: Case, uncertain: bool, votes: dict[str, str], out_of_distribution: bool) -> tuple[str, ...]:
        assert case.photo and case.findings and case.anatomy
        raised = {
            "uncertain": uncertain,
            "members disagree": len(set(votes.values())) > 1,
            "a member abstains": any(m.spec.view in case.frames and n not in votes for n, m in self.members.items()),
            "unlike the training images": out_of_distribution,
            "grey photograph, but the model saw only colour": case.photo.grey and not self.run.record.data.grey,
            str(case.refusal): case.refusal in DISC_FAULTS,
        }
        about_answer = (flag for flag, is_raised in raised.items() if is_raised)
        return (*about_answer, *case.findings.flags, *outline_flags(case.anatomy))


def device_for(run: Path | str | None, count: int, choice: str, cluster: Cluster | None = None) -> str:
    """Under "auto", few photographs stay on the CPU, as does a run without a backbone."""
    if choice != "auto":
        return choice
    many = count >= GPU_FROM * (1 if cluster else cores())
    return choice if many and any(spec.entry.backbone for spec in open_run(run).record.members.values()) else "cpu"


@dataclass(frozen=True)
class Request:
    """How to answer, in a form that can travel to a cluster."""

    run: Path | str | None
    specificity: float | None
    prevalence: float | None
    device: str
    without: tuple[str, ...] = ()  # members
    inspected: bool = False  # whether the audit's facts come with each answer
    use_masks: bool = False
    ticket: str = field(default_factory=lambda: uuid.uuid4().hex)  # the run may be another by the next request

    def answers(self, samples: Sequence[Sample], cluster: Cluster | None) -> Iterator[Reply]:
        return self.answerer(len(samples), cluster)(samples)

    def answerer(self, count: int, cluster: Cluster | None) -> Callable[[Sequence[Sample]], Iterator[Reply]]:
        """A function that answers any part of `count` photographs, on the device that suits so many."""
        check_operating_point(self.specificity, self.prevalence)
        choice = device_for(self.run, count, self.device, cluster)
        if cluster:
            device = cluster.device(choice)
            there = replace(self, device=choice if device == "gpu" else device)
            return partial(cluster.in_parts, there._answer_part, device=device)
        return partial(self._answers_of, replace(self, device=choice).predictor())

    def predictor(self) -> Predictor:
        predictor = Predictor(
            self.run,
            specificity=self.specificity,
            prevalence=self.prevalence,
            device=self.device,
            use_masks=self.use_masks,
        )
        for name in self.without:
            del predictor.members[name]
        return predictor

    def _answers_of(self, predictor: Predictor, samples: Sequence[Sample]) -> Iterator[Reply]:
        if self.inspected:
            return ((answer, facts) for _, answer, facts in predictor.inspected_answers(samples))
        return ((answer, None) for _, answer in predictor.answers(samples))

    def _answer_part(self, samples: Sequence[Sample]) -> list[Reply]:
        return list(self._answers_of(_kept_predictor(self), samples))


_kept_predictor = lru_cache(maxsize=1)(Request.predictor)  # a cluster's worker answers many parts of one request


class Answers(list[Answer], Tabular):
    """A list of answers that knows the model's classes, even if no image got one."""

    def __init__(self, answers: Iterable[Answer], classes: Sequence[str]) -> None:
        super().__init__(answers)
        self.classes = classes

    def table(self) -> Iterator[list[object]]:
        """The header, then a row per answer."""
        yield [*columns_of(self.classes), *(self[0].user_columns if self else ())]
        yield from (_row_of(answer, self.classes) for answer in self)


class AnswerStream(ResultStream[Answer]):
    def __init__(self, answers: Iterable[Answer], classes: Sequence[str], user_columns: Sequence[str]) -> None:
        super().__init__(answers, [*columns_of(classes), *user_columns], partial(_row_of, classes=classes))
        self.classes = classes


def columns_of(classes: Sequence[str]) -> list[str]:
    return ["image", "status", "prediction", *(f"p_{name}" for name in classes), *EXTRA_COLUMNS]


def _row_of(answer: Answer, classes: Sequence[str]) -> list[object]:
    def rounded(value: float | None, digits: int) -> float | None:
        return None if value is None else round(value, digits)

    votes = list(answer.votes.values())
    return [
        answer.image,
        answer.status,
        answer.prediction,
        *(rounded(answer.probabilities.get(name), 6) for name in classes),
        f"{votes.count(str(answer.prediction))} of {len(votes)}" if votes else None,
        rounded(answer.cdr_vertical, 3),
        rounded(answer.cdr_area, 3),
        answer.cupping,
        " | ".join(answer.flags),
        answer.outlines,
        rounded(answer.p_disease, 6),
        answer.decided_by,
        *answer.user_columns.values(),
    ]


def predict(
    inputs: Paths,
    run: Path | str | None = None,
    *,
    specificity: float | None = None,
    prevalence: float | None = None,
    device: str = "auto",
    cluster: str | None = None,
    ignore_masks: bool = False,
) -> Answers:
    """One answer per image, in input order. `inputs` are images, folders or tables.

    Where a table names masks, they are the outlines, unless `ignore_masks`.
    """
    answers = predict_each(
        inputs,
        run,
        specificity=specificity,
        prevalence=prevalence,
        device=device,
        cluster=cluster,
        ignore_masks=ignore_masks,
    )
    return Answers(answers, answers.classes)


def predict_each(
    inputs: Paths,
    run: Path | str | None = None,
    *,
    specificity: float | None = None,
    prevalence: float | None = None,
    device: str = "auto",
    cluster: str | None = None,
    ignore_masks: bool = False,
) -> AnswerStream:
    """As `predict`, but an iterator that gives each answer when it is ready, and keeps none."""
    check_operating_point(specificity, prevalence)
    samples, opened = load_inputs(inputs), open_run(run)
    user_columns = UserColumns(samples, columns_of(opened.classes))
    if ignore_masks:
        samples = [sample.without_masks() for sample in samples]
    request = Request(run, specificity, prevalence, device, use_masks=True)

    def answers() -> Iterator[Answer]:
        with connect(cluster) as joined:
            reply_to = request.answerer(len(samples), joined)
            batch = Batch(
                lambda part: (answer for answer, _ in reply_to(part)),
                Answer,
                _files_of(opened),
                options=(replace(request, ticket=""), cluster),
            )
            for answer, sample in zip(track(batch.results(samples), "predicting", len(samples)), samples, strict=True):
                yield replace(answer, user_columns=user_columns.of(sample))

    return AnswerStream(answers(), opened.classes, user_columns.names)


def _files_of(run: Run) -> list[Path]:
    """All that the run's answers depend on. The record pins the pretrained weights."""
    own = [run.folder / name for name in (Path(RECORD_FILE), Path(FUSION_FILE), *run.model_files(run.record.members))]
    return [*own, *weight_files(run.framing.anatomy or DEFAULT_FOLDER)]
