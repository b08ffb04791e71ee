"""What the usual class names mean, and their order of severity."""

import re
import unicodedata
from collections.abc import Iterable

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.system.wording import some

FILLER = {"eye", "eyes", "image", "images", "fundus", "retina", "class", "case", "cases", "stage", "referable", "set"}
HEALTHY = {"normal", "normals", "healthy", "control", "controls", "nonglaucoma", "noglaucoma", "nrg", "normale", "sano"}
HEALTHY |= {"nonglaucomatous", "notglaucoma", "gesund", "sain", "正常", "健康", "정상"}
NEGATIONS = {"no", "non", "not", "without", "negative", "neg", "false", "absent", "0"}
GLAUCOMA = {"glaucoma", "glaucomas", "glaucomatous", "gon", "rg", "glaucome", "glaukom", "青光眼", "緑内障", "녹내장"}
AFFIRMATIONS = {"yes", "positive", "pos", "true", "present", "1"}
GLAUCOMA_TYPES = {"poag", "pacg", "ntg", "oag", "acg"}
DOUBTS = {"suspect", "suspects", "suspected", "suspicious", "possible", "probable", "borderline", "risk"}
STAGES = {"early": "early", "mild": "early", "moderate": "moderate"} | dict.fromkeys(
    ("advanced", "severe", "late"), "advanced"
)
OTHER_DISEASES = {"cataract", "cataracts", "diabetic", "diabetes", "retinopathy", "dr", "amd", "armd", "myopia"}
OTHER_DISEASES |= {"hypertension", "degeneration", "hypertensive", "myopic", "macular", "maculopathy", "drusen"}
OTHER_DISEASES |= {
    "npdr",
    "pdr",
    "dme",
    "rvo",
    "brvo",
    "crvo",
    "retinitis",
    "detachment",
    "occlusion",
    "other",
    "others",
}
UNSPECIFIC = {"disease", "diseased", "abnormal", "sick", "ill", "pathological", "unhealthy"}
SEVERITY = {"normal": 0, "early": 3, "moderate": 4, "glaucoma": 5, "advanced": 6}  # other diseases 1, suspects 2


def spelling(label: str) -> str:
    """What is left of a label once letter case, spacing and a spreadsheet's trailing .0 are taken away."""
    text = unicodedata.normalize("NFKC", label).strip().removesuffix(".").casefold()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", re.sub(r"^(\d+)[.,]0+$", r"\1", text))


def _words(label: str) -> set[str]:
    text = spelling(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", label))
    if (signed := re.fullmatch(r"(\w+) ?\(?([-−–+])(?:ve)?\)?", text)) and signed[1] in GLAUCOMA:
        return {signed[1], "positive" if signed[2] == "+" else "negative"}
    if re.search(r"^-|[-?+]$", text):  # a sign is part of the meaning: -1, 2+, glaucoma?
        return {text}
    text = re.sub(r"^\d+[.)]? ?(?=[^\W\d_])", "", text)  # the 1 of 1_normal only sorts the folder
    text = re.sub(r"glaucoma(?:tous|s(?![a-z]))?|control(?:s)?\b", r" \g<0> ", text)  # suspectglaucoma
    return set(re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", text)) - FILLER


def canonical(label: str) -> str:
    """normal, glaucoma, early, moderate or advanced for a name that means just that; otherwise its plain spelling."""
    words = _words(label)
    if (words and words <= HEALTHY) or (words & NEGATIONS and words <= NEGATIONS | GLAUCOMA):
        return "normal"
    if words and words <= GLAUCOMA | AFFIRMATIONS:
        return "glaucoma"
    rest = words - GLAUCOMA
    return STAGES.get(rest.pop(), spelling(label)) if len(rest) == 1 else spelling(label)


def is_healthy(label: str) -> bool:
    return canonical(label) == "normal"


def is_glaucoma(label: str) -> bool:
    """True for glaucoma of any stage or type, but not for a suspect."""
    words = _words(label)
    named = bool(words & (GLAUCOMA | GLAUCOMA_TYPES)) and not words & (NEGATIONS | DOUBTS)
    return named or SEVERITY.get(canonical(label), 0) > 0


def is_other_disease(label: str) -> bool:
    return bool(_words(label) & OTHER_DISEASES) and not is_glaucoma(label)


def is_known_class(label: str) -> bool:
    """True if the name is that of a healthy eye, a disease or a suspect."""
    words = _words(label)
    return is_healthy(label) or is_glaucoma(label) or bool(words & (DOUBTS | OTHER_DISEASES | UNSPECIFIC))


def needs_whole_field(classes: Iterable[str]) -> bool:
    """True only if a class is known to be another disease than glaucoma, which a crop round the disc would not show."""
    named = (_words(name) - {"other", "others"} for name in classes if is_other_disease(name))
    return any(words & OTHER_DISEASES and not words & DOUBTS and words != {"ocular", "hypertension"} for words in named)


def without_sorting_letters(labels: Iterable[str]) -> dict[str, str]:
    """anormal, bsuspect and cglaucoma without their first letters. Empty unless every label has such a letter.

    Alone, "anormal" is French and Spanish for abnormal.
    """
    bare = {label: label[1:].lstrip(" _-.") for label in labels}
    letters = {label[:1].casefold() for label in bare}
    lettered = len(letters) == len(bare) > 1 and letters <= set("abcdef")
    return bare if lettered and all(map(is_known_class, bare.values())) else {}


def meanings(labels: Iterable[str], healthy: str | None = None) -> dict[str, str]:
    """`canonical` for labels that stand together: 1 is glaucoma only among 0 and 1, and `healthy` has the last word."""
    found = {label: canonical(label) for label in labels}
    named = [label for label in found if healthy is not None and spelling(label) == spelling(healthy)]
    if healthy is not None and not named:
        raise UsageError(f"--healthy {healthy} is none of the labels: {some(found, 20)}")
    numbers = {label: word for label in found for word in _words(label) if re.fullmatch(r"-?\d+(\.\d+)?", word)}
    graded = not set(numbers.values()) <= {"-1", "0", "1"}  # -1 marks suspects or unknowns
    overruled = bool(named) and not is_healthy(named[0])
    for label, meaning in found.items():
        if (graded and numbers.get(label) == "1") or (overruled and meaning == "normal" and label in numbers):
            found[label] = f"class {spelling(label)}"
    return found | dict.fromkeys(named, "normal")


def order_classes(labels: Iterable[str], healthy: str | None = None) -> tuple[str, ...]:
    """The distinct labels by severity, the healthy one first. Of two classes, the second is the diseased one."""
    meant = meanings(labels, healthy)

    def severity(label: str) -> int:
        if meant[label] in SEVERITY:
            return SEVERITY[meant[label]]
        return 2 if _words(label) & DOUBTS else 5 if is_glaucoma(label) and meant[label] == canonical(label) else 1

    def natural(label: str) -> list[str]:
        return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", spelling(label))]

    ranks = {label: severity(label) for label in meant}
    if len(ranks) == 2 and (len(set(ranks.values())) == 1 or set(ranks.values()) == {1, 2}):
        raise UsageError(f"cannot tell which of {some(sorted(ranks))} is the healthy class. Name it with --healthy")
    return tuple(sorted(meant, key=lambda label: (ranks[label], label != healthy, natural(label), label)))
