"""Fits and scores the fundus detector: `python -m glaucoma_fusion.anatomy.learning.screen DATA... --out DIR`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import matplotlib
import numpy as np
import skimage
import sklearn
from sklearn.neural_network import MLPClassifier

from glaucoma_fusion.anatomy.fundus_detector import HEAD_FILE, SIZE, TRUNK_FILE, FundusDetector, describe
from glaucoma_fusion.anatomy.learning.alterations import alterations, framed
from glaucoma_fusion.anatomy.learning.cameras import Random
from glaucoma_fusion.anatomy.learning.decoys import draw_decoy
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.storage import replacing

DECOYS, PHANTOMS = 2500, 100
UNITS, AXES, EPOCHS = 32, 48, 20
ALTERED = 1200  # views of each source, within 1 to 6 of each photograph
BUNDLED_RETINAS = ("retina", "microaneurysms")


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    plain: np.ndarray  # (photographs, features)
    altered: np.ndarray


def export_trunk() -> bytes:
    from glaucoma_fusion.networks.onnx_export import to_onnx
    from glaucoma_fusion.networks.trunk import pretrained_stages
    from glaucoma_fusion.system.backend import keras

    stages = pretrained_stages("resnet18", SIZE)
    return to_onnx(keras.Model(stages.input, stages.outputs[1:3], name="screen"), "float16")


def describe_source(rng: Random, trunk: Graph, name: str, pictures: Iterator[np.ndarray], count: int) -> Source:
    views = int(np.clip(ALTERED // count, 1, 6))
    plain, altered = [], []
    for pixels in track(pictures, name, count):
        plain.append(describe(trunk, pixels))
        altered += [describe(trunk, view) for view in alterations(rng, pixels, views)]
    return Source(name, np.array(plain), np.array(altered))


def fit_detector(sources: Sequence[Source], decoys: np.ndarray) -> FundusDetector:
    eyes = np.concatenate([rows for source in sources for rows in (source.plain, source.altered)])
    mean, spread = eyes.mean(axis=0), eyes.std(axis=0) + 0.01
    z = (np.concatenate([eyes, decoys]) - mean) / spread
    variances, axes = np.linalg.eigh(np.cov(z[: len(eyes)].T))  # ascending
    head = MLPClassifier((UNITS,), alpha=0.1, random_state=0)
    for _ in range(EPOCHS):
        head.partial_fit(z, np.arange(len(z)) < len(eyes), classes=[False, True])
    hidden, output = (np.vstack(layer) for layer in zip(head.coefs_, head.intercepts_, strict=True))
    kept = np.append(variances[-AXES:], variances[:-AXES].mean())
    return FundusDetector(mean, spread, hidden, output[:, 0], axes[:, -AXES:], kept)


def everyday_pictures() -> dict[str, np.ndarray]:
    """The pictures that come with scikit-image, scikit-learn and Matplotlib. The fit never sees them."""
    folders = (
        Path(skimage.__file__).with_name("data"),
        Path(sklearn.__file__).with_name("datasets") / "images",
        Path(matplotlib.get_data_path()) / "sample_data",
    )
    paths = sorted(path for folder in folders for path in folder.glob("*.[pj][np]g"))
    return {path.stem: read_photo(path).pixels for path in paths if path.stem not in BUNDLED_RETINAS}


def orange_crops(rng: Random, pixels: np.ndarray) -> Iterator[np.ndarray]:
    for _ in range(8):
        side = int(min(pixels.shape[:2]) * rng.uniform(0.4, 1))
        top, left = (rng.integers(extent - side + 1) for extent in pixels.shape[:2])
        yield (pixels[top : top + side, left : left + side] * np.array([1, 0.6, 0.3])).astype(np.uint8)


def _passes(detector: FundusDetector, rows: Sequence[np.ndarray] | np.ndarray) -> str:
    return f"{sum(detector(row).is_fundus for row in rows)} of {len(rows)}"


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder for the weights.")
def main(data: tuple[Path, ...], out: Path) -> None:
    """Fit the fundus detector on the photographs in the DATA folders, and count what passes with each left out."""
    rng, model = np.random.default_rng(0), export_trunk()
    trunk = Graph(model)
    eyes = (
        draw_eye(seed, area_cdr=rng.uniform(0.05, 0.9), size=int(rng.integers(96, 320)), whole_field=seed % 2 == 0)
        for seed in range(PHANTOMS)
    )
    sources = [describe_source(rng, trunk, "phantoms", (eye.pixels for eye in eyes), PHANTOMS)]
    for folder in data:
        paths = sorted(sample.path for sample in load_inputs(folder))
        pictures = (read_photo(path, 512).pixels for path in paths)
        sources.append(describe_source(rng, trunk, folder.name, pictures, len(paths)))
    drawn = (framed(rng, draw_decoy(rng), None) for _ in range(DECOYS))
    decoys = np.array([describe(trunk, pixels) for pixels in track(drawn, "decoys", DECOYS)])

    detector = fit_detector(sources, decoys)
    with replacing(out / TRUNK_FILE) as trunk_path, replacing(out / HEAD_FILE) as head_path:
        trunk_path.write_bytes(model)
        np.savez(head_path, **{name: array.astype(np.float16) for name, array in asdict(detector).items()})

    for source in sources[1:]:
        blind = fit_detector([other for other in sources if other is not source], decoys)
        plain, altered = _passes(blind, source.plain), _passes(blind, source.altered)
        click.echo(
            f"{source.name} left out: {plain} pass, altered {altered}; in the fit: {_passes(detector, source.plain)}"
        )
    everyday = everyday_pictures()
    passed = [name for name, pixels in everyday.items() if detector(describe(trunk, pixels)).is_fundus]
    crops = [describe(trunk, crop) for pixels in everyday.values() for crop in orange_crops(rng, pixels)]
    click.echo(
        f"everyday pictures: {len(passed)} of {len(everyday)} pass {passed}, orange crops {_passes(detector, crops)}"
    )


if __name__ == "__main__":
    main()
