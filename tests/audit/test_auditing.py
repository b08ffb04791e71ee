import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from glaucoma_fusion.audit.auditing import audit
from glaucoma_fusion.audit.facts import ImageFacts
from glaucoma_fusion.data.fingerprints import Fingerprint
from glaucoma_fusion.data.samples import Dataset, Sample

CLASSES = ("normal", "glaucoma")


def unrelated(count):
    """Samples whose facts say nothing about their labels."""
    generator = np.random.default_rng(0)
    samples = [Sample(f"{index}.jpg", Path(), CLASSES[index % 2]) for index in range(count)]
    facts = [
        ImageFacts(
            str(index),
            *generator.integers(400, 500, 2).tolist(),
            False,
            tuple(generator.uniform(0, 255, 3).tolist()),
            Fingerprint(generator.bytes(128)),
        )
        for index in range(count)
    ]
    return samples, facts


def test_patients_and_copies_chain_into_one_group():
    samples, facts = unrelated(6)
    samples[0], samples[1] = replace(samples[0], patient="Jane", split="train"), replace(samples[1], patient="Jane")
    facts[2] = replace(facts[2], fingerprint=facts[1].fingerprint)
    samples[2], samples[3] = replace(samples[2], patient="Joe"), replace(samples[3], patient="Joe", split="test")
    report = audit(Dataset(tuple(samples), CLASSES), facts)
    assert report.groups == ("g1", "g1", "g1", "g1", "g2", "g3")
    assert (report.patients, report.without_patient) == (2, 2)
    assert [(each.images, each.exact, each.conflicting) for each in report.copies] == [
        (("1.jpg", "2.jpg"), False, True)
    ]
    text = json.dumps(report.to_json())
    assert "conflicting labels: 1.jpg (glaucoma) = 2.jpg (normal)" in text
    assert "own split leaks" in text
    assert "Jane" not in text
    assert "Joe" not in text


def test_no_shortcut_is_claimed_where_there_is_none():
    samples, facts = unrelated(200)
    report = audit(Dataset(tuple(samples), CLASSES), facts)
    assert len(report.shortcuts) == 3
    assert all(abs(each.auc - 0.5) < 0.13 for each in report.shortcuts)
    assert not any("Shortcut" in warning for warning in report.warnings)


def test_size_and_source_that_give_the_label_away_are_reported():
    samples, facts = unrelated(60)
    samples = [replace(sample, source=sample.label) for sample in samples]
    facts = [replace(each, width=each.width + 200 * (index % 2)) for index, each in enumerate(facts)]
    warning = audit(Dataset(tuple(samples), CLASSES), facts).warnings[-1]
    assert "size (AUC 1.00)" in warning
    assert "source (AUC 1.00)" in warning
    assert "; colour" not in warning


def test_facts_round_trip_through_json():
    facts = unrelated(1)[1][0]
    assert ImageFacts.from_json(json.loads(json.dumps(facts.to_json()))) == facts


def test_an_id_that_two_sources_share_is_one_patient():
    samples, facts = unrelated(4)
    rows = zip(samples, "xxyy", ["P1", "P2", "p01", "P3"], strict=True)
    samples = tuple(replace(sample, source=source, patient=patient) for sample, source, patient in rows)
    report = audit(Dataset(samples, CLASSES), facts)
    assert (report.groups, report.patients) == (("g1", "g2", "g1", "g3"), 3)
