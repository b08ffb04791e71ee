"""The figures of docs/audit.md: python tests/audit/measure_copies.py SET... [--every N] [--large COUNT]...

Each SET is a folder of real photographs. Pairs of different files that are joined are listed, to be looked at.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from alterations import altered

from glaucoma_fusion.anatomy.crops import Square, cut
from glaucoma_fusion.audit.facts import inspect
from glaucoma_fusion.audit.grouping import copy_links, group_numbers
from glaucoma_fusion.audit.landmarks import find_landmarks
from glaucoma_fusion.audit.signatures import KEYPOINTS, VIEW, Signature
from glaucoma_fusion.data.fingerprints import SIZE, Fingerprint
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.sources import load_data


def copies_of(pixels, generator):
    disc, _ = find_landmarks(pixels)
    yield "altered", altered(pixels, generator, disc)
    if max(pixels.shape) > 3.5 * disc.diameter:
        x, y = (disc.x, disc.y) + generator.uniform(-0.1, 0.1, 2) * disc.diameter
        yield "disc crop", cut(pixels, Square(x, y, disc.diameter * generator.uniform(1.5, 2.5)), 300)


def read(folders, every, generator):
    """The originals' paths and facts, and for each copy its original's position, its kind and its facts."""
    paths, originals, copies = [], [], []
    for folder in folders:
        for sample in load_data(folder)[0]:
            photo = read_photo(sample.path)
            if len(paths) % every == 0:
                for kind, pixels in copies_of(photo.pixels, generator):
                    copies.append((len(paths), f"{folder.name}, {kind}", inspect(Photo(pixels, *pixels.shape[1::-1]))))
            paths.append(sample.path)
            originals.append(inspect(photo))
    return paths, originals, copies


def strangers(originals, count, generator):
    """Made-up eyes: real keypoints dealt anew, so that their hashes are as unevenly spread as real ones."""
    views = np.concatenate([each.signature.views for each in originals])
    for _ in range(count):
        dealt = np.zeros(2, VIEW)
        for name in VIEW.names:
            dealt[name] = views[name][generator.integers(len(views), size=(2, KEYPOINTS)), np.arange(KEYPOINTS)]
        dealt["places"] = dealt["places"].clip(1)
        fingerprint = Fingerprint(generator.bytes(SIZE))
        yield replace(originals[0], digest="", fingerprint=fingerprint, signature=Signature(dealt.tobytes()))


def report(paths, originals, copies, others=()):
    facts = [*originals, *(each for _, _, each in copies), *others]
    start = time.process_time()
    links = copy_links(facts)
    print(f"{len(facts):,} images linked in {time.process_time() - start:.0f} CPU seconds")
    groups = group_numbers(len(facts), links)
    made = Counter(kind for _, kind, _ in copies)
    found = Counter(kind for row, (of, kind, _) in enumerate(copies, len(paths)) if groups[row] == groups[of])
    for kind in made:
        print(f"  {kind}: found {found[kind]} of {made[kind]}")
    owners = [*range(len(paths)), *(of for of, _, _ in copies)]
    print(f"  made-up eyes joined: {sum(a != b and max(a, b) >= len(owners) for a, b in links)}")
    return {tuple(sorted((owners[a], owners[b]))) for a, b in links if max(a, b) < len(owners)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--every", type=int, default=3, help="copy every N-th photograph")
    parser.add_argument("--large", type=int, action="append", default=[], help="fill up to COUNT with made-up eyes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    generator = np.random.default_rng(options.seed)
    paths, originals, copies = read(options.sets, options.every, generator)
    for first, second in sorted(report(paths, originals, copies)):
        if first != second:
            print("joined", paths[first], paths[second])
    for count in options.large:
        report(paths, originals, copies, list(strangers(originals, count - len(paths) - len(copies), generator)))


if __name__ == "__main__":
    main()
