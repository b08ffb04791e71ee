"""The eye, sex, age, date, split and patient id that a piece of text stands for."""

import datetime
import re
from collections.abc import Iterable
from unicodedata import normalize

from glaucoma_fusion.data.samples import Eye, Sex
from glaucoma_fusion.data.tables import MISSING

LEFT = "left l os le lt lefteye oi og oe links gauche izq izquierdo esquerdo sx 左 左眼"
RIGHT = "right r od re rt righteye rechts droit droite derecho direito dx 右 右眼"
EYES: dict[str, Eye] = {**dict.fromkeys(LEFT.split(), "left"), **dict.fromkeys(RIGHT.split(), "right")}
SEXES: dict[str, Sex] = {
    **dict.fromkeys(("female", "f", "woman", "w"), "female"),
    **dict.fromkeys(("male", "m", "man"), "male"),
}
UNKNOWN = MISSING | {"unknown", "none"}
OLDEST = 130
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def known(text: str) -> str | None:
    return None if text.casefold() in UNKNOWN else text


def _plain(text: str) -> str:
    return normalize("NFKC", text).casefold().strip()


def eye_of(text: str) -> Eye | None:
    return EYES.get(re.sub(r"[\W_]|eye$", "", _plain(text)))


def sex_of(text: str) -> Sex | None:
    return SEXES.get(_plain(text))


def split_of(name: str) -> str | None:
    """train, val or test for the usual spellings of those, otherwise None."""
    match = re.fullmatch(r"(train|val|test)(ing|id|idation)?([ _-]?(set|data|images))?", name.casefold())
    return match[1] if match else None


def age_of(text: str) -> float | None:
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?(?:e\+?\d+)?)\s*(y|yrs?|years?)?", _plain(text))
    age = float(match[1].replace(",", ".")) if match else None
    return age if age is not None and age <= OLDEST else None


def dates_of(texts: Iterable[str]) -> dict[str, str]:
    """The ISO date of each text that has one. 01/02/2026 has one only if the other texts show which is the day."""
    readings = {text: _readings(text) for text in set(texts)}
    shown = {order for each in readings.values() if len(each) == 1 for order in each} & {"day first", "month first"}
    dates = {}
    for text, each in readings.items():
        if len(set(each.values())) == 1:
            dates[text] = min(each.values())
        elif each and len(shown) == 1:
            dates[text] = each[min(shown)]
    return dates


def _readings(text: str) -> dict[str, str]:
    """The valid dates that the text may mean, by the order of its parts. A time of day is passed over."""
    text = _plain(text)
    if match := re.match(r"(\d{4})\D(\d\d?)\D(\d\d?)(?!\d)", text) or re.match(r"(\d{4})(\d\d)(\d\d)(?!\d)", text):
        parts = {"year first": match.group(1, 2, 3)}
    elif match := re.match(r"(\d\d?)[-./_](\d\d?)[-./_](\d{4})(?!\d)", text):
        parts = {"day first": match.group(3, 2, 1), "month first": match.group(3, 1, 2)}
    elif match := re.match(rf"(\d\d?)?\W*({'|'.join(MONTHS)})[a-z]*\W*(\d\d?\b)?\W*(\d{{4}})(?!\d)", text):
        parts = {"month named": (match[4], str(MONTHS.index(match[2]) + 1), match[1] or match[3] or "0")}
    else:
        return {}
    readings = {}
    for order, (year, month, day) in parts.items():
        try:
            readings[order] = datetime.date(int(year), int(month), int(day)).isoformat()
        except ValueError:
            continue
    return {order: date for order, date in readings.items() if "1900" <= date < "2100"}


def patient_of(text: str) -> str | None:
    """The id in a cell, without the .0 that a spreadsheet or pandas adds to a whole number."""
    return known(re.sub(r"^(\d+)[.,]00?$", r"\1", text))


def patient_key(patient: str) -> str:
    """What is left of an id without letter case, punctuation, leading zeros and a spreadsheet's trailing .0."""
    text = _plain(patient)
    text = re.sub(r"\D", "", text) if re.fullmatch(r"\d{1,3}([,. ]\d{3})+", text) else text  # 1,017
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", text)
    return " ".join(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", text)) or text
