"""A copy of a run that holds only what was learned."""

import shutil
from dataclasses import replace
from pathlib import Path

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.runs.folder import FUSION_FILE, open_run, write_record
from glaucoma_fusion.runs.seen import SEEN_FILE
from glaucoma_fusion.system.output import ResultLayout, replacing_result


def share(run: Path | str, out: Path | str) -> Path:
    """Copy the model, its summary scores and the training images' fingerprints to the new folder `out`."""
    opened, out = open_run(run), Path(out)
    if any(out.glob("[!.]*")):  # a model that was handed out is never replaced
        raise GfuseError(f"{out} exists already. Give --out a new or empty folder.")
    with replacing_result(out, ResultLayout("share"), [run]) as folder:
        for file in (*opened.model_files(opened.record.members), *map(Path, (FUSION_FILE, "metrics.json", SEEN_FILE))):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(opened.folder / file, folder / file)
        # Notes and the list of unusable images name files.
        write_record(folder, replace(opened.record, notes=(), unusable={}))
    return out
