import numpy as np

from glaucoma_fusion.preprocessing.augmentation import far_move


def test_strong_augmentation_spans_the_published_ranges():
    """A bar through the centre shows the shift by its place, the scale by its area, and the turn by its axis."""
    bar = np.zeros((224, 224), np.float32)
    bar[110:114, 100:124] = 1
    generator, (ys, xs) = np.random.default_rng(0), np.indices(bar.shape) - 111.5
    found = []
    for _ in range(100):
        moved = far_move(generator)(bar)
        x, y = np.average(xs, weights=moved), np.average(ys, weights=moved)
        turn = np.angle(np.sum(moved * (xs - x + 1j * (ys - y)) ** 2), deg=True) / 2
        found.append((abs(x), abs(y), np.sqrt(moved.sum() / bar.sum()), turn))
    tolerance = np.array([3, 3, 0.07, 8])
    assert (abs(np.min(found, axis=0) - [10, 10, 1, -90]) < tolerance).all()
    assert (abs(np.max(found, axis=0) - [70, 70, 2, 90]) < tolerance).all()
