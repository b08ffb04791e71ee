import pytest

from glaucoma_fusion.anatomy.model_files import OWN, SHIPPED_FOLDERS
from glaucoma_fusion.report.sentences import methods
from glaucoma_fusion.system.storage import read_json


@pytest.mark.parametrize(
    ("found", "said", "unsaid"),
    [
        ({"patients": 60, "without_patient": 0}, "split by patient.", "by image"),
        ({"patients": 0, "without_patient": 120}, "split by image", "patients"),
        ({"patients": 1, "without_patient": 118}, "by image for 118 of unknown patient", "split by patient"),
        ({"copies": []}, "found none", "copies)"),
        ({"copies": [{}, {}]}, "copies of 2 photographs", "found none"),
    ],
)
def test_the_methods_claim_only_what_the_audit_found(run, found, said, unsaid):
    metrics, record, audit = (read_json(run / f"{name}.json") for name in ("metrics", "run", "audit"))
    text = methods(metrics, record, {}, audit | found, {})
    assert said in text and unsaid not in text


@pytest.mark.parametrize("name", [*SHIPPED_FOLDERS, OWN])
def test_the_methods_name_the_anatomy_model(run, name):
    metrics, record, audit = (read_json(run / f"{file}.json") for file in ("metrics", "run", "audit"))
    text = methods(metrics, record | {"anatomy": {"name": name, "digest": "0"}}, {}, audit, {})
    assert "disc and cup were outlined by" in text
    assert ("learned no diagnosis" in text) == (name == "segmenters")
