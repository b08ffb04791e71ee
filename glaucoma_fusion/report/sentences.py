"""A result in sentences: the verdict, the paired test and the methods."""

import shlex
from collections.abc import Iterable, Sequence

from glaucoma_fusion.metrics.comparison import SIGNIFICANCE
from glaucoma_fusion.metrics.scores import CALIBRATION_BINS
from glaucoma_fusion.report.text_tables import Json, cell, difference_cell, p_text, threshold_text
from glaucoma_fusion.system.wording import counted

SWITCH_CAVEAT = (
    "RUN stands for the run, or for the inputs and members that you fused. "
    "After a switch the scores on these images are development scores: confirm them on others."
)
RULE_METHODS = {
    "vote": "by majority vote, a tie going to the class of higher mean probability and then to the more severe one",
    "mean": "by the mean of their probabilities",
    "weighted": "by the mean of their probabilities, each weighted by the log odds of the member's balanced accuracy",
    "stack": "by a class-balanced logistic regression on their log probabilities, with positive coefficients",
}
ANATOMY_METHODS = {  # by the name in run.json
    "segmenters": "gfuse's U-Net segmenters, which had learned no diagnosis",
    "fundus-1": "gfuse's network fundus-1, which had learned outlines and diagnoses from seven public sets",
    "own": "an anatomy model that we had trained with gfuse",
}


def listed(names: Iterable[str]) -> str:
    *others, last = [*names] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def gate(passed: Sequence[bool]) -> str:
    if not passed:
        return "no requirements set"
    return "passed" if all(passed) else f"FAILED, {passed.count(False)} of {counted(len(passed), 'requirement')} missed"


def scope(metrics: Json) -> str:
    """What the figures were measured on."""
    counts, protocol, classes = metrics["fusion"]["counts"], metrics["protocol"], metrics["classes"]
    images = counted(counts["images"], "image")
    if counts["scored"] < counts["images"]:
        images = f"{counts['scored']:,} of {images}"
    if counts["patients"] < counts["scored"]:
        images += f" in {counted(counts['patients'], 'group')} (a patient's images, or copies of one)"
    where = f", out of fold in {protocol['folds']} folds" if protocol["folds"] > 1 else ""
    return f"Scored on {images}{where}. {_positive_class(classes)}"


def _positive_class(classes: Sequence[str]) -> str:
    if len(classes) == 2:
        return f"The positive class is {classes[1]}."
    return f"Per-class metrics are averaged over {listed(classes)}."


def decision(metrics: Json) -> str:
    """How the members' answers became one."""
    text = f"The {metrics['rule']} rule fuses {counted(len(metrics['members']), 'member')}"
    text += f", with a threshold set for {target(metrics)}." if target(metrics) else "."
    if not metrics["uncertain"]:
        return f"{text} It marks no image as uncertain."
    why = "the decision, the vote and the likeliest class do not all agree"
    if metrics["protocol"].get("adapted"):
        why = "the probability lies near the threshold"
    return f"{text} It marks {counted(metrics['uncertain'], 'image')} as uncertain: {why}."


def target(metrics: Json) -> str:
    """What the threshold was set for, as in "90% sensitivity". Empty if no threshold decides."""
    protocol = metrics["protocol"]
    return "".join(f"{protocol[name] * 100:g}% {name}" for name in ("sensitivity", "specificity") if protocol.get(name))


def adaptation_outcome(adaptation: Json) -> list[str]:
    """What `adapt` changed, and how it was scored."""
    [chosen] = (row for row in adaptation["thresholds"] if row["chosen"])
    heads = "No head was refitted, as cross-validation showed no clear gain, so the photographs rank as before."
    if adaptation["refitted"]:
        heads = f"Cross-validation showed a gain from refitting the head of {listed(adaptation['refitted'])}."
    elif not adaptation["heads_tried"]:
        heads = "The labels are too few to try new heads, so the photographs rank as before."
    return [
        f"The run calls disease above a probability of {threshold_text(chosen['threshold'])}, "
        f"which is set for {chosen['target']}.",
        heads,
        "After is out of fold: each patient is scored by an adaptation to the other folds' labels, which made its "
        "own choice of heads.",
    ]


def thresholds_basis(adaptation: Json) -> str:
    return (
        f"Out of fold, per 1,000 photographs like these, of which {adaptation['prevalence']:.0%} show disease. "
        "The probabilities assume that share too; where disease is rarer, predict with --prevalence."
    )


def comparisons(metrics: Json) -> list[str]:
    """The fusion against its best member, and against the CDR alone."""
    sentences = [
        _comparison(metric, f"its best member, {test['member']}", test)
        for metric, test in metrics["comparison"].items()
        if test and test["ci"]
    ]
    if test := _cdr_test(metrics):
        sentences.append(_comparison("auc", "the CDR alone", test))
    return sentences


def switch_advice(metrics: Json) -> list[tuple[str, str]]:
    """For the best rule and the best member that clearly beat the fusion: the finding, and the command to switch."""
    rivals, protocol = metrics.get("rivals") or {"better": ()}, metrics["protocol"]
    advice: dict[str, tuple[str, str]] = {}
    for rival in rivals["better"]:
        is_rule, name, metric = rival["kind"] == "rule", rival["name"], rival["metric"]
        options = ["--rule", name] if is_rule else ["--models", name, "--rule", metrics["rule"]]
        for option in ("sensitivity", "specificity", "prevalence"):
            options += [f"--{option}", f"{protocol[option]:g}"] if protocol.get(option) else []
        subject = f"The {name} rule" if is_rule else f"The member {name} alone"
        finding = (
            f"{subject} is clearly better than the {metrics['rule']} rule in use. Its lead in {_title(metric)} is "
            f"{_evidence(metric, rival)}, which holds after allowing for {rivals['tests']} tests of rivals."
        )
        if rival["images"] < metrics["fusion"]["counts"]["scored"]:
            finding += f" It answers only {rival['images']:,} of the images."
        advice.setdefault(rival["kind"], (finding, shlex.join(["gfuse", "fuse", "RUN", *options, "--out", "DIR"])))
    return list(advice.values())


def _cdr_test(metrics: Json) -> Json | None:
    return (metrics.get("cdr_alone") or {}).get("comparison")


def _comparison(metric: str, rival: str, test: Json) -> str:
    return f"The fusion's {_title(metric)} is {_finding(test)} that of {rival}: {_evidence(metric, test)}."


def difference_verdicts(comparison: Json) -> list[str]:
    """What `compare` compared, and what it found for accuracy and AUC."""
    counts, classes = comparison["counts"], comparison["classes"]
    images = f"{counted(counts['images'], 'image')} of {counted(counts['patients'], 'patient')}"
    verdicts = [
        f"A's {_title(metric)} is {_finding(test)} B's: {_evidence(metric, test)}."
        for metric, test in comparison["metrics"].items()
        if metric in ("accuracy", "auc") and test["p_value"] is not None
    ]
    return [f"Compared on {images}, each at its own decisions. {_positive_class(classes)}", *verdicts]


def _title(metric: str) -> str:
    return "AUC" if metric == "auc" else metric


def _finding(test: Json) -> str:
    if test["p_value"] >= SIGNIFICANCE:
        return "not shown to differ from"
    return "above" if test["difference"] > 0 else "below"


def _evidence(metric: str, test: Json) -> str:
    p_value = p_text(test["p_value"])
    return f"{difference_cell(metric, test)}, p {'' if p_value.startswith('<') else '= '}{p_value}"


def undiagnosed(metrics: Json) -> list[str]:
    return [f"No diagnosis for {counted(count, 'image')}: {why}" for why, count in metrics["undiagnosed"].items()]


def methods(metrics: Json, run: Json, evaluation: Json, audit: Json, adaptation: Json) -> str:
    """As a paper would give them, a paragraph to a line: the data, the models, and the statistics."""
    data = [
        _data(metrics, evaluation or adaptation or run),
        _evaluation(run, evaluation) if evaluation else _split(metrics, run, audit),
    ]
    models = [_anatomy(run), run.get("method", ""), _fusion(metrics)]
    if unused := [name for name in run.get("members", ()) if name not in metrics["members"]]:
        models.append(f"Trained but not fused: {listed(unused)}.")
    if versions := [f"{name} {version}" for name, version in run.get("versions", {}).items()]:
        models.append(f"Training used {listed(versions)}.")
    return "\n".join(" ".join(filter(None, paragraph)) for paragraph in (data, models, [_statistics(metrics, audit)]))


def _data(metrics: Json, record: Json) -> str:
    fusion = metrics["fusion"]
    sizes = [f"{sum(row):,} {label}" for label, row in zip(metrics["classes"], fusion["confusion"], strict=True)]
    sources = [source for source in record.get("data", {}).get("sources", ()) if source]
    text = f"We scored {counted(fusion['counts']['scored'], 'fundus photograph')} ({', '.join(sizes)})"
    text += f" from {listed(sources)}." if sources else "."
    missing = fusion["counts"]["images"] - fusion["counts"]["scored"]
    return text + (
        f" A further {missing:,} got no diagnosis, a coverage of {cell(fusion, 'coverage')}." * bool(missing)
    )


def _evaluation(run: Json, evaluation: Json) -> str:
    trained, seen = run.get("data", {}), evaluation.get("seen_in_training", 0)
    text = "Nothing was fitted on them."
    if seen:
        text += f" We left out {counted(seen, 'image')} of the model's training photographs or patients."
    if trained.get("images"):
        sources = [source for source in trained.get("sources", ()) if source]
        text += f" The model came from a study of {counted(trained['images'], 'photograph')}"
        text += f" from {listed(sources)}." if sources else "."
    return text


def _split(metrics: Json, run: Json, audit: Json) -> str:
    settings, folds = run.get("settings", {}), metrics["protocol"]["folds"]
    if not settings:
        given = f", in {folds} folds" if folds > 1 else ""
        return f"The members' probabilities were read from files{given}; how they were obtained is not recorded."
    if metrics["protocol"].get("adapted"):
        settings = {"seed": 0}  # the run's own are those of its training
    if settings.get("split") == "published":
        return "They are the test part of the data's own split, and the members were trained on the other part."
    if settings.get("split") == "sources":
        return f"Each of the {folds} sources was left out in turn and scored by members trained on the others."
    text = f"We used stratified {folds}-fold cross-validation (seed {settings.get('seed')})"
    if not audit:
        return f"{text}."
    level = "by patient" if audit["patients"] else "by image, since no patient identifiers were available"
    if audit["patients"] and audit["without_patient"]:
        known = audit["images"] - audit["without_patient"]
        level = f"by image for {audit['without_patient']:,} of unknown patient, and by patient for the other {known:,}"
    text += f", split {level}."
    if not audit["copies"]:
        return f"{text} A search for copies of a photograph found none."
    return f"{text} We found copies of {counted(len(audit['copies']), 'photograph')}, and kept each in one fold."


def _anatomy(run: Json) -> str:
    model = ANATOMY_METHODS.get((run.get("anatomy") or {}).get("name", ""))
    return f"The optic disc and cup were outlined by {model}." if model else ""


def _fusion(metrics: Json) -> str:
    protocol, members, rule = metrics["protocol"], list(metrics["members"]), metrics["rule"]
    if not protocol["learnt"] and rule in ("weighted", "stack"):
        rule = "mean"
    text = f"The {len(members)} members ({', '.join(members)}) were fused {RULE_METHODS[rule]}."
    if len(members) == 1:
        text = f"There was one member, {members[0]}."
    fitted = []
    if rule in ("weighted", "stack") and not protocol.get("adapted"):
        fitted.append("the fusion's coefficients")
    if protocol["calibrated"]:
        fitted.append("a logistic calibration of the fused probability")
    else:
        text += " Probabilities were not calibrated."
    if target(metrics):
        fitted.append(f"the decision threshold for {target(metrics)}")
    if fitted and not protocol["cross_fitted"]:
        origin = "adaptation" if protocol.get("adapted") else "training run"
        text += f" We fitted {listed(fitted)} on the {origin}'s held-out predictions."
    elif fitted:
        part = "fold" if protocol["folds"] > 1 else "fifth of the images"
        text += f" For each {part}, we fitted {listed(fitted)} on the predictions for the others."
    if protocol["prevalence"] is not None:
        text += f" Probabilities were adjusted to a prevalence of {protocol['prevalence'] * 100:g}%."
    return text


def _statistics(metrics: Json, audit: Json) -> str:
    counts, protocol = metrics["fusion"]["counts"], metrics["protocol"]
    unit = "images"
    if counts["patients"] < counts["scored"]:
        kinds = [kind for kind in ("patients", "copies") if audit.get(kind)]
        unit = f"groups ({listed(kinds)})" if kinds else "groups"
    text = "Metrics were computed on the pooled folds. " if protocol["folds"] > 1 else ""
    if len(metrics["classes"]) > 2:
        text += "Sensitivity, specificity and AUC are macro averages of each class against the rest. "
    text += (
        f"The 95% intervals are percentiles of {protocol['resamples']:,} bootstrap resamples of {unit}, or exact "
        f"binomial bounds for a sample without errors. The expected calibration error used {CALIBRATION_BINS} bins "
        "of equal width."
    )
    # Results from version 0.1 have no rivals, and counted resamples for their p-value.
    bootstrap = "a t-test on a paired bootstrap's standard error" if "rivals" in metrics else "a paired bootstrap"
    tests = {
        "accuracy": f"by an exact paired sign-flip test over {unit} for accuracy",
        "auc": f"by {bootstrap} for AUC",
    }
    if done := [words for metric, words in tests.items() if metrics["comparison"][metric]]:
        text += f" The fusion was compared with its best member {', and '.join(done)}."
    if metrics.get("by_patient"):
        text += " Scores by patient took each patient's most severe label, prediction and score."
    if protocol.get("ranked_before_calibration"):
        text += " ROC curves were drawn from the scores before calibration."
    if _cdr_test(metrics):
        text += f" The fusion's AUC was compared with that of the vertical cup-to-disc ratio by {bootstrap}."
    return text
