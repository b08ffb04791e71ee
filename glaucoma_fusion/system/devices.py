"""Choosing between CPU and GPU."""

import os
import shutil
from pathlib import Path
from threading import Lock
from typing import Literal

from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import read_json

Device = Literal["cpu", "gpu"]
DEVICES = ("auto", "cpu", "gpu")

keras_turn = Lock()  # one thread builds a model or feeds the GPU, while the others prepare their inputs


def check_device(choice: str) -> None:
    if choice not in DEVICES:
        raise UsageError(f"the device must be one of {', '.join(DEVICES)}, not {choice!r}")


def choose_device(choice: str) -> Device:
    check_device(choice)
    if choice == "cpu" or (choice == "auto" and not shutil.which("nvidia-smi")):  # spares the import of Keras
        return "cpu"
    from glaucoma_fusion.system.backend import gpus

    if not gpus():
        if choice == "auto":
            note(
                "This machine has an NVIDIA driver, but Keras sees no GPU, so the CPU is used. "
                "Check the driver, and install gfuse with its `gpu` extra; --device cpu silences this."
            )
            return "cpu"
        raise GfuseError("--device gpu: Keras sees no GPU. Check the driver, and install gfuse with its `gpu` extra.")
    return "gpu"


def mixed_precision() -> bool:
    """Whether a GPU may train every layer in float16, and a CPU may compute in bfloat16 and 8 bits."""
    choice = os.environ.get("GFUSE_PRECISION") or "mixed"
    if choice not in ("mixed", "float32"):
        raise UsageError(f"GFUSE_PRECISION must be mixed or float32, not {choice!r}")
    return choice == "mixed"


def cpu_has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 natively, as Linux reports it. Emulation is slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.is_file() and "avx512_bf16" in info.read_text()


def backend_name() -> str:
    """The backend that Keras would choose, without the seconds that importing it takes."""
    file = Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser() / "keras.json"
    return os.environ.get("KERAS_BACKEND") or (read_json(file) if file.is_file() else {}).get("backend", "tensorflow")
