"""The frozen network's output for each crop: computed once, and shared by all folds and later runs."""

from collections.abc import Sequence

import numpy as np

from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.onnx_extractor import OnnxExtractor
from glaucoma_fusion.preprocessing.augmentation import change_camera, near_move
from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.system.cache import Cache, code_version, key_of
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.threads import in_threads

FLOAT16_MAX = 65504


class FrozenPass:
    """Variant 0 of a crop is the plain one. The others are augmented, each always in the same way."""

    def __init__(self, network: FeatureExtractor | OnnxExtractor, pictures: TrainingImages, view: View) -> None:
        self._network, self._pictures, self._view = network, pictures, view
        self._cache = Cache()

    def features(self, rows: np.ndarray, variants: int, with_cuts: bool, title: str) -> np.ndarray:
        """(variants, all rows, features), filled for `rows`. `with_cuts` caches the cuts in the same pass."""
        wanted = [(int(row), variant) for row in rows for variant in range(variants)]
        step = self._network.batch_size
        features = np.empty(0, np.float32)
        chunks = [wanted[start : start + step] for start in range(0, len(wanted), step)]
        computed = in_threads(lambda pairs: self._get("features", pairs, with_cuts), chunks)
        for pairs, found in zip(chunks, track(computed, title, len(chunks)), strict=True):
            for (row, variant), values in zip(pairs, found, strict=True):
                if not features.size:
                    features = np.zeros((variants, len(self._pictures), len(values)), np.float32)
                features[variant, row] = values
        return features

    def cuts(self, rows: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """(rows, values), flat."""
        pairs = list(zip(rows.tolist(), variants.tolist(), strict=True))
        return np.stack(self._get("cuts", pairs, with_cuts=True), dtype=np.float32)

    def _get(self, part: str, pairs: Sequence[tuple[int, int]], with_cuts: bool) -> list[np.ndarray]:
        found = {pair: self._cache.get(self._key(part, *pair)) for pair in pairs}
        if missing := [pair for pair in pairs if found[pair] is None]:
            outputs = self._network.forward([self._crop(*pair) for pair in missing])
            for pair, features, cut in zip(missing, *outputs, strict=True):
                parts = {"features": features.tobytes()}
                if with_cuts:
                    parts["cuts"] = cut.clip(-FLOAT16_MAX, FLOAT16_MAX).astype(np.float16).tobytes()
                for name, payload in parts.items():
                    self._cache.put(self._key(name, *pair), payload)
                found[pair] = parts[part]
        return [np.frombuffer(found[pair] or b"", np.float16 if part == "cuts" else np.float32) for pair in pairs]

    def _key(self, part: str, row: int, variant: int) -> str:
        crop = self._pictures.key(row, self._view), self._pictures.framing.even_colour
        return key_of(
            part, self._network.key, self._network.path, crop, variant, code_version("preprocessing", "recipes")
        )

    def _crop(self, row: int, variant: int) -> np.ndarray:
        crop = self._pictures.crop(row, self._view)
        if variant:
            generator = np.random.default_rng([int(self._pictures.records[row].digest, 16), variant])
            crop = change_camera(near_move(generator, upside_down=False)(crop), generator)
        return self._pictures.framing.finish(crop, self._view)
