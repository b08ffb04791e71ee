"""Reading the patient, eye and date from the names of files and folders.

One name seldom tells: 12_1_OD may be patient 12 or patient 1. So the names of a source are read together.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PurePosixPath
from statistics import median

from glaucoma_fusion.data.samples import Eye, PatientFrom
from glaucoma_fusion.data.values import EYES, MONTHS, dates_of, patient_key, split_of
from glaucoma_fusion.data.vocabulary import is_known_class

TIME = r"(?:[T _-]?(?:[01]\d|2[0-3])[-_.:h]?[0-5]\d[-_.:m]?[0-5]\d)?"
DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d[-_.]\d\d?[-_.]\d\d?|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    rf"|\d\d?[-.]\d\d?[-.](?:19|20)\d\d|\d\d_\d\d_(?:19|20)\d\d|\d\d?-?(?:{'|'.join(MONTHS)})-?\d{{4}}){TIME}(?!\d)",
    re.IGNORECASE,
)
WORD = re.compile(r"[左右]眼?|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z左右]+")
MARKED = re.compile(
    r"(?<![^\W_])(?:p|pt|pat|pid|patient|paciente|case|sub|subj|subject|participant|mrn|id)"
    r"(?:[ _-]?id)?[ _#-]?\d+(?!\d)",
    re.IGNORECASE,
)
# Words that describe a photograph or a collection, and never a person. A number may follow them.
GENERIC = re.compile(
    r"(im|img|images?|photos?|photographs?|pics?|pictures?|dsc|dscn|scans?|shot|frame|capture|copy|file|fundus|retina"
    r"|retinal|cfp|eyes?|colou?r|rgb|redfree|disc|disk|optic|onh|macula|macular|field|full|stereo|crop|crops|cropped"
    r"|raw|original|resized|processed|aug|jpe?g|png|tiff?|dcm|dicom|v|visit|exam|session|ses|series|study|baseline"
    r"|followup|pre|post|data|dataset|database|set|all|sorted|part|batch|fold|export|new|old|in|inputs?|unlabell?ed"
    r"|clinic|site|hospital|cent(er|re)|camera|canon|zeiss|topcon|nidek|kowa|patients?|cases|subjects|day|week|month"
    r"|year|(mon|tues|wednes|thurs|fri|satur|sun)day)\d*",
    re.IGNORECASE,
)
SHOT_AT_END = re.compile(r"(\D*\d+)([a-d]|(?:v|visit|img)\d+)", re.IGNORECASE)
RARE_EYES = ("dx", "sx", "oe", "og", "oi", "lt", "rt", "links")  # these have other meanings too
YEAR_OR_MONTH = re.compile(r"20[0-3]\d([-_.](0[1-9]|1[0-2]))?")
FIRST_YEAR = "2000"  # an earlier date in a name is more likely one of birth
MOST_SHOTS = 9  # a field whose values stay within this counts visits, shots or sites
MOST_PHOTOGRAPHS = 40  # of one patient, unless the folder's name says that it is a patient's
FEW_PHOTOGRAPHS = 8  # a folder with more is a patient's only if something else speaks for it


@dataclass(frozen=True)
class Reading:
    patient: str | None = None
    patient_from: PatientFrom | None = None
    eye: Eye | None = None
    date: str | None = None
    sure: bool = True  # false if the patient could be read in another way


@dataclass(frozen=True)
class _Name:
    fields: tuple[str, ...]  # what may identify a person: all but the eye, dates and generic words
    counters: tuple[str, ...]  # generic words with a number, such as IMG0012, and the b of 12b
    marked: str | None  # an id that says what it is, such as patient17
    eye: Eye | None
    dates: tuple[str, ...]


def read_names(paths: Sequence[PurePosixPath], labels: Collection[str] = ()) -> list[Reading]:
    """A reading for each path, which is relative to its source. Folders that are named like `labels` are classes."""
    stems = [path.stem if path.suffix[1:2].isalpha() else path.name for path in paths]
    sides = Counter(_parse(stem, True).eye for stem in stems)
    glued = bool(sides["left"] and sides["right"] and sides[None] <= len(stems) / 2)
    files = [_parse(stem, glued) for stem in stems]
    folders = [[_parse(part, False) for part in path.parts[:-1]] for path in paths]
    eyes = [_nearest_eye([*above, file]) for file, above in zip(files, folders, strict=True)]
    written = [
        [date for name in (*above, file) for date in name.dates] for file, above in zip(files, folders, strict=True)
    ]
    dates = dates_of(date for each in written for date in each)

    by_name = _patients_in_files(files, eyes)
    by_folder = _patients_in_folders(paths, files, eyes, labels)
    folders_win = _folders_win(files, by_name, by_folder)
    readings = []
    for index, (file, named, filed) in enumerate(zip(files, by_name, by_folder, strict=True)):
        date = max((dates[each] for each in written[index] if dates.get(each, "") >= FIRST_YEAR), default=None)
        reading = Reading(eye=eyes[index], date=date)
        if filed and (MARKED.fullmatch(filed) or not named or (folders_win and not file.marked)):
            reading = replace(reading, patient=filed, patient_from="folders", sure=bool(MARKED.fullmatch(filed)))
        elif named:
            sure = bool(file.marked or (file.eye and len(file.fields) == 1))
            reading = replace(reading, patient=named, patient_from="file names", sure=sure)
        elif file.eye and file.dates:  # 20190112_OD: an id that looks like a date, or all that were seen on that day
            reading = replace(reading, patient=file.dates[0], patient_from="file names", date=None, sure=False)
        readings.append(reading)
    return readings


def folder_patient(name: str) -> str | None:
    """The id in a folder's name, unless that only names a class, split, date, eye or kind of picture."""
    if name in ("/", "..") or split_of(name) or YEAR_OR_MONTH.fullmatch(name):
        return None
    parsed = _parse(name, False)
    if parsed.marked or not parsed.fields:
        return parsed.marked
    if not name.isdecimal() and is_known_class(name):
        return None
    if all(field.isdecimal() for field in parsed.fields) and GENERIC.fullmatch(re.split(r"[\W_]", name)[0]):
        return None  # visit_2
    first_number = next((place for place, field in enumerate(parsed.fields) if _has_digit(field)), len(parsed.fields))
    return "_".join(parsed.fields[: first_number + 1])


@lru_cache(maxsize=4096)
def _parse(name: str, glued: bool) -> _Name:
    """`glued` lets the L of L012 be an eye. The r of r1_Im001 is none, so the caller decides from all the names."""
    marked = MARKED.search(name)
    text = name if marked is None else f"{name[: marked.start()]} {name[marked.end() :]}"
    dates = tuple(DATE.findall(text))
    text = DATE.sub(" ", text)
    eyes = [word for word in WORD.finditer(text) if _is_eye(word, text, glued)]
    eyes = [word for word in eyes if word[0].casefold() in ("od", "os", "left", "right")] or eyes
    sides = {EYES[word[0].casefold()] for word in eyes}
    for word in reversed(eyes):
        text = f"{text[: word.start()]} {text[word.end() :]}"
    words = re.findall(r"[^\W_]+", re.sub(r"(?i)\b(visit|shot|exam|session)[ _-](?=\d)", r"\1", text.replace("_", " ")))
    fields = [word for word in words if not GENERIC.fullmatch(word) and (_has_digit(word) or not is_known_class(word))]
    shots = [SHOT_AT_END.fullmatch(field) for field in fields]
    counters = [word for word in words if GENERIC.fullmatch(word) and _has_digit(word)]
    return _Name(
        tuple(shot[1] if shot else field for shot, field in zip(shots, fields, strict=True)),
        (*counters, *(shot[2] for shot in shots if shot)),
        marked and marked[0],
        sides.pop() if len(sides) == 1 else None,
        dates,
    )


def _is_eye(word: re.Match[str], text: str, glued: bool) -> bool:
    if word[0].casefold() not in EYES or (word[0].casefold() in RARE_EYES and not glued):
        return False
    if word[0].casefold() in ("od", "os") or len(word[0]) > 2 or not word[0].isascii() or glued:
        return True
    before, after = text[: word.start()][-1:], text[word.end() :][:1]
    return not after.isalnum() and not before.isalpha()


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def _nearest_eye(names: Sequence[_Name]) -> Eye | None:
    """The file's own eye, or that of a folder such as OD or 12_left."""
    named = (name.eye for name in reversed(names) if name is names[-1] or all(map(_has_digit, name.fields)))
    return next(filter(None, named), None)


def _is_counter(values: Collection[str]) -> bool:
    distinct = set(values)
    numbers = (digits.lstrip("0") for value in distinct for digits in re.findall(r"\d+", value))
    return len(distinct) <= MOST_SHOTS and all(len(number) <= 1 for number in numbers)


def _patients_in_files(files: Sequence[_Name], eyes: Sequence[Eye | None]) -> list[str | None]:
    rows = [file.fields or file.counters for file in files]
    place = _patient_field([row for row, eye in zip(rows, eyes, strict=True) if row and eye])
    ids = [
        file.marked or (row[place if place < len(row) else 0] if row else None)
        for file, row in zip(files, rows, strict=True)
    ]
    accepted = {patient_key(each) for each, eye in zip(ids, eyes, strict=True) if each and eye}
    # Without an eye, a name gives a patient only as one of several shots: P12_a and P12_b, or 12_1 and 12_2.
    shots = defaultdict(set)
    plain = [file for file, eye in zip(files, eyes, strict=True) if not eye]
    numbered = [file.fields for file in plain if len(file.fields) > 1 and not file.marked]
    counted_up = sum(bool(re.fullmatch(r"0?\d|[a-dA-D]", fields[1])) for fields in numbered) >= 0.8 * len(numbered)
    many = len({fields[0] for fields in numbered}) > MOST_SHOTS  # too many to be classes or sites
    for file in plain:
        first, second = (*file.fields, "", "")[:2]
        is_shot = file.dates or file.counters or (counted_up and second)
        if file.marked:
            shots[file.marked].add(file)
        elif place == 0 and ((_has_digit(first) and is_shot) or (many and _has_digit(second))):
            shots[first].add(file)
    if len(shots) > 2 and any(len(each) > 1 for each in shots.values()):
        accepted |= set(map(patient_key, shots))
    accepted |= {patient_key(each) for each in shots if re.match(r"(?i)pat|sub|mrn", each) and MARKED.fullmatch(each)}
    return [each if each and patient_key(each) in accepted else None for each in ids]


def _patient_field(rows: Sequence[tuple[str, ...]]) -> int:
    """Which field is the patient: the first, unless a later one shows it to be a study, site, shot or exam."""
    chosen = 0
    for place in range(1, max(map(len, rows), default=0)):
        pairs = [(row[chosen], row[place]) for row in rows if place < len(row)]
        if len(pairs) < 0.9 * len(rows):
            break
        earlier, later = ({pair[side] for pair in pairs} for side in (0, 1))
        repeats, combinations = len(later) < len(pairs), len(set(pairs))
        if len(earlier) == 1 and not _has_digit(min(earlier)):
            better = len(later) > 2 or not _is_counter(later)
        elif _is_counter(later):
            better = False
        elif len(earlier) == 1:
            better = len(later) > MOST_SHOTS or (repeats and _is_counter(earlier))
        elif _is_counter(earlier):
            better = combinations > len(later)  # the same later value is found under several earlier ones
        else:
            better = combinations == len(earlier) > len(later) > len(earlier) / MOST_SHOTS  # the later one is coarser
        chosen = place if better else chosen
    return chosen


def _patients_in_folders(
    paths: Sequence[PurePosixPath], files: Sequence[_Name], eyes: Sequence[Eye | None], labels: Collection[str]
) -> list[str | None]:
    """A folder that says it is a patient's, or else the highest level of folders that are small enough to be."""
    ids = {name: folder_patient(name) for name in {part for path in paths for part in path.parts[:-1]}}
    chains = []
    for path in paths:
        names = [part for part in path.parts[:-1] if ids[part]]
        if classes := [name for name in names if name.strip() in labels]:
            names.remove(classes[0])
        chains.append([ids[name] or "" for name in names])
    sided = sum(bool(eye and not file.fields) for file, eye in zip(files, eyes, strict=True)) > len(files) / 2
    level = None
    for depth in range(max(map(len, chains), default=0)):
        sizes = Counter(chain[depth] for chain in chains if depth < len(chain))
        if len(sizes) == 1 and (not sided or any(chain[depth + 1 :] for chain in chains)):
            continue  # a wrapper
        likely = labels or sided or all(map(_has_digit, sizes))
        if not likely and any(path.parent.name.casefold() == "images" for path in paths):
            continue  # north/images/ is how a collection is laid out, not a patient
        if median(sizes.values()) <= (MOST_PHOTOGRAPHS if likely else FEW_PHOTOGRAPHS):
            level = depth
            break
    shared = {name for name in chains[0] if all(name in chain for chain in chains)} if chains and not sided else set()
    return [
        next((name for name in chain if MARKED.fullmatch(name) and name not in shared), None)
        or (chain[level] if level is not None and level < len(chain) else None)
        for chain in chains
    ]


def _folders_win(files: Sequence[_Name], by_name: Sequence[str | None], by_folder: Sequence[str | None]) -> bool:
    """Where both give a patient, folders are the coarser reading, unless they would part an id in the files' names."""
    both = [
        (named, filed)
        for file, named, filed in zip(files, by_name, by_folder, strict=True)
        if named and filed and file.fields
    ]
    names = {named for named, _ in both}
    if _is_counter(names) and all(map(_has_digit, names)):
        return True
    parted = len(set(both)) > len(names)
    paired = len(both) > len(names) > len({filed for _, filed in both})
    return not parted and not (paired and not any(_has_digit(filed) for _, filed in both))
