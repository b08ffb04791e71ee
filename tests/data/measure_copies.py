"""Measure both kinds of error of the copy finder, and how it scales. Usage: python measure_copies.py DATA..."""

import io
import resource
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from glaucoma_fusion.audit.auditing import ImageFacts, audit
from glaucoma_fusion.data.fingerprints import MAX_DISTANCE, MIRRORS, SIZE, Fingerprint, FingerprintIndex, fingerprint
from glaucoma_fusion.data.folds import assign_folds
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.samples import Dataset, Sample
from glaucoma_fusion.data.sources import load_data


def jpeg(image, quality):
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=quality)
    return Image.open(stream)


CHANGES = {
    "half size": lambda image: image.resize((image.width // 2, image.height // 2)),
    "mirrored": ImageOps.mirror,
    "JPEG 75": lambda image: jpeg(image, 75),
    "black border": lambda image: ImageOps.expand(image, (image.width // 4, 0)),
    "224 px, mirrored, JPEG 75": lambda image: jpeg(ImageOps.mirror(image.resize((224, 224))), 75),
    "JPEG 30": lambda image: jpeg(image, 30),
    "5% cut off one side": lambda image: image.crop((image.width // 20, 0, *image.size)),
}


def errors(sources):
    """Print misses and false matches; return the differing bits of the hardest ordinary copy of each photograph."""
    names, originals, noise = [], [], []
    for source in sources:
        samples, missed = load_data(source)[0], Counter()
        for sample in samples:
            photo = read_photo(sample.path)
            names.append(f"{sample.source}/{sample.image}")
            originals.append(fingerprint(photo))
            for name, change in CHANGES.items():
                pixels = np.asarray(change(Image.fromarray(photo.pixels)))
                copy = fingerprint(Photo(pixels, pixels.shape[1], pixels.shape[0]))
                missed[name] += FingerprintIndex(originals[-1:]).find(copy) is None
                if name.startswith("224"):
                    difference = np.frombuffer(copy.bits, "<u8")[:8] ^ np.frombuffer(originals[-1].bits, "<u8")[:8]
                    noise.append(difference ^ MIRRORS[1])
        print(f"{source}: copies missed, of {len(samples)}: {dict(missed)}")
    index = FingerprintIndex(originals)
    first, second = np.triu_indices(len(names), 1)
    distances = np.array([index.distances(each) for each in originals])[first, second]
    print(f"{len(index.pairs())} of {len(distances):,} pairs of files are joined (bound {MAX_DISTANCE}). The closest:")
    for pair in np.argsort(distances)[:4]:
        print(f"  {distances[pair]} {names[first[pair]]} {names[second[pair]]}")
    return [each for each in noise if np.bitwise_count(each).sum() <= MAX_DISTANCE]


def scaling(count, noise):
    """Audit random fingerprints, among which some are copies that differ in the same bits as real copies do."""
    generator = np.random.default_rng(0)
    words = np.frombuffer(generator.bytes(count * SIZE), "<u8").reshape(count, 2, 8).copy()
    planted = len(noise)
    words[-planted:, 0] = words[:planted, 0] ^ np.array(noise)
    classes = ("normal", "glaucoma")
    dataset = Dataset(tuple(Sample(str(row), Path(), classes[row % 2]) for row in range(count)), classes)
    colours = generator.uniform(0, 255, (count, 3)).tolist()
    facts = [ImageFacts(str(row), 9, 9, False, colours[row], Fingerprint(words[row].tobytes())) for row in range(count)]
    start = time.process_time()
    groups = audit(dataset, facts).groups
    assign_folds(dataset, groups)
    found = sum(a == b for a, b in zip(groups[:planted], groups[-planted:], strict=True))
    print(
        f"{count:,} images: {time.process_time() - start:.1f} CPU s, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB, "
        f"{found} of {planted} copies found, {count - found - len(set(groups))} false joins"
    )


if __name__ == "__main__":
    real_noise = errors(sys.argv[1:])
    for size in (10_000, 100_000):
        scaling(size, real_noise)
