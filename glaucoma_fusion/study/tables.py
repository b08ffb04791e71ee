"""A study's tables and sentences, shared by the terminal and the page."""

from collections import Counter
from collections.abc import Sequence

from glaucoma_fusion.report.terminal import aligned
from glaucoma_fusion.report.text_tables import DECIMALS, UNDEFINED, Json, TextCell, TextRow, TextTable, cell, number
from glaucoma_fusion.study.config import LOWER_IS_BETTER, TITLES
from glaucoma_fusion.system.wording import counted

ALPHA = 0.05
PLAIN_NUMBERS = ("loss", *DECIMALS)


def ranked(results: Json) -> list[Json]:
    metric = results["metric"]
    sign = 1 if metric in LOWER_IS_BETTER else -1
    return sorted(results["cells"], key=lambda entry: (entry[metric] is None, sign * (entry[metric] or 0)))


def scores_table(results: Json, metrics: Sequence[str] = tuple(TITLES)) -> TextTable:
    """Best first. Coverage gets a column where some images have no answer."""
    partial = any(entry["coverage"] < 1 for entry in results["cells"])
    lines = [
        TextRow(
            entry["name"],
            [*(_score(entry, name) for name in metrics), *[TextCell(number("coverage", entry["coverage"]))] * partial],
            entry["name"] == results["best"],
        )
        for entry in ranked(results)
    ]
    return TextTable(["Cell", *(TITLES[name] for name in metrics), *["Coverage"] * partial], lines)


def tests_table(results: Json, against: str) -> TextTable:
    """A line is marked where the difference stands after Holm's correction."""
    metric, order = results["metric"], [entry["name"] for entry in ranked(results)]
    tests = results[f"against_{against}"]
    if against == "best":
        tests = sorted(tests, key=lambda test: order.index(test["cell"]))
    # A cell has several baselines where an axis that it ignores has an effect on the baseline.
    times = Counter(test["cell"] for test in tests)
    lines = [
        TextRow(
            test["cell"] + f" against {test['reference']}" * (times[test["cell"]] > 1),
            [
                TextCell(
                    _signed(metric, test["difference"]), " to ".join(_signed(metric, end) for end in test["ci"] or ())
                ),
                TextCell(_chance(test["p_value"])),
                TextCell(_chance(test["p_holm"])),
            ],
            _stands(test),
        )
        for test in tests
    ]
    unit = "" if metric in PLAIN_NUMBERS else ", points"
    return TextTable(["Cell", f"{TITLES[metric]} less the {against}'s{unit}", "p", "Holm's p"], lines)


def scope(results: Json) -> str:
    split = {
        "folds": f"{results['folds']}-fold cross-validation"
        + (f", scoring {counted(results['scored_folds'], 'fold')} each" * (results["scored_folds"] < results["folds"])),
        "published": "the published split",
        "sources": f"leaving out {counted(results['scored_folds'], 'source')} in turn",
    }[results["split"]]
    return (
        f"{counted(len(results['cells']), 'cell')}, with {counted(results['repeats'], 'repeat')} of {split}, on "
        f"{counted(results['images'], 'image')} in {counted(results['patients'], 'group')} "
        f"({', '.join(results['classes'])})."
    )


def verdict(results: Json) -> str:
    tests = results["against_best"]
    if not tests:
        return ""
    return (
        f"Best by {TITLES[results['metric']].lower().replace('auc', 'AUC')}: {results['best']}. After Holm's "
        f"correction it differs (p < {ALPHA}) from {sum(map(_stands, tests))} of {counted(len(tests), 'other cell')}. "
        "It was picked on these same rows, so its score and its lead are optimistic."
    )


def results_text(results: Json) -> str:
    metrics = list(dict.fromkeys([results["metric"], "accuracy", "auc", "loss"]))
    blocks = [aligned(scores_table(results, metrics), intervals=True)]
    if results["against_baseline"]:
        blocks.append(aligned(tests_table(results, "baseline"), intervals=True))
    method = {"corrected_t": "Nadeau and Bengio's corrected t", "bootstrap": "a bootstrap of patients"}
    sentences = [scope(results), f"95% intervals and tests are by {method[results['method']]}.", verdict(results)]
    return "\n\n".join([*blocks, "\n".join(filter(None, sentences))])


def _score(entry: Json, metric: str) -> TextCell:
    if metric != "loss" or entry[metric] is None:
        return cell(entry, metric)
    return TextCell(f"{entry[metric]:.3f}", "–".join(f"{end:.3f}" for end in entry["ci"][metric] or ()))


def _signed(metric: str, value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:+.3f}" if metric in PLAIN_NUMBERS else f"{100 * value:+.1f}"


def _chance(value: float | None) -> str:
    return UNDEFINED if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"


def _stands(test: Json) -> bool:
    return test["p_holm"] is not None and test["p_holm"] < ALPHA
