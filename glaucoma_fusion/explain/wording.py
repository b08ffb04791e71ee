"""An answer in words, the same on the terminal, the sheet and the gallery."""

from collections.abc import Sequence

from glaucoma_fusion.anatomy.outline_doubt import DOUBTFUL_OUTLINE
from glaucoma_fusion.data.vocabulary import AFFIRMATIONS, NEGATIONS, is_glaucoma, meanings, spelling
from glaucoma_fusion.inference.prediction import Answer
from glaucoma_fusion.system.wording import percent, printable

# Beside a class, "clinical" would read as a doctor's diagnosis, and "fundus" as the place of the disease.
MEMBER_TITLES = {"clinical": "disc measurements", "fundus": "the fundus network"}


def class_title(name: str, classes: Sequence[str]) -> str:
    """The class's own name, unless that is a code such as 1 or yes, which means nothing outside its table."""
    if not _is_code(name):
        return name
    return f"{'normal' if name == classes[0] else _disease_of(classes)} (label {name})"


def member_title(name: str) -> str:
    return MEMBER_TITLES.get(name, name)


def disease(answer: Answer) -> str:
    """What `p_disease` is the probability of."""
    classes = list(answer.probabilities)
    if len(classes) == 2:
        return _disease_of(classes) if _is_code(classes[1]) else classes[1]
    return "glaucoma of any stage" if _disease_of(classes) == "glaucoma" else "any disease"


def verdict(answer: Answer) -> str:
    if answer.prediction is None:
        return f"no diagnosis: {answer.status}"
    doubt = " (uncertain)" if "uncertain" in answer.flags else ""
    return class_title(answer.prediction, list(answer.probabilities)) + doubt


def grounds(answer: Answer) -> str:
    """The probability of disease, whatever the verdict, with what decided."""
    assert answer.p_disease is not None
    probability = f"probability of {disease(answer)} {percent(answer.p_disease)}"
    if answer.threshold is None:
        return f"decided {answer.decided_by}; {probability}"
    return f"{probability}, {answer.decided_by}"


def ratios(answer: Answer) -> str:
    if answer.cdr_vertical is None:
        return "not measured"
    source = ", from the given outlines" if answer.outlines == "given" else ""
    source += ", from a doubtful outline" if DOUBTFUL_OUTLINE in answer.flags else ""
    return f"vertical {answer.cdr_vertical:.2f} ({answer.cupping} cup), by area {answer.cdr_area:.2f}{source}"


def votes(answer: Answer) -> str:
    """Empty for a lone member. No member's own probability is shown, since only the fused one is calibrated."""
    if len(answer.votes) < 2:
        return ""
    classes = list(answer.probabilities)
    voters = {name: [member_title(member) for member, vote in answer.votes.items() if vote == name] for name in classes}
    return "; ".join(f"for {class_title(name, classes)}: {', '.join(each)}" for name, each in voters.items() if each)


def answer_text(answer: Answer) -> str:
    lines = [f"{answer.image}: {verdict(answer)}"]
    if answer.prediction is not None:
        lines += [f"  why    {grounds(answer)}", f"  CDR    {ratios(answer)}"]
    if cast := votes(answer):
        lines.append(f"  votes  {cast}")
    if answer.flags:
        lines.append(f"  flags  {'; '.join(answer.flags)}")
    return "\n".join(map(printable, lines))


def _is_code(name: str) -> bool:
    return sum(map(str.isalpha, name)) < 2 or spelling(name) in NEGATIONS | AFFIRMATIONS


def _disease_of(classes: Sequence[str]) -> str:
    meant = meanings(classes, healthy=classes[0])
    return "glaucoma" if all(is_glaucoma(meant[name]) for name in classes[1:]) else "disease"
