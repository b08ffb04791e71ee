"""A command's time and peak memory, in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str = ""


def timed(*command: object, cache: Path | None = None) -> Timed:
    print("$", *command, file=sys.stderr, flush=True)
    environment = os.environ | ({"GFUSE_CACHE": str(cache)} if cache else {})
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(errors.read())
        return Timed(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), output.read())


def gfuse(*arguments: object, cache: Path | None = None) -> Timed:
    return timed(sys.executable, "-m", "glaucoma_fusion", *arguments, cache=cache)


def compared(work: str, ours: Timed, beside: str, theirs: Timed) -> None:
    """A row of a Markdown table."""
    cells = (f"{each.seconds:,.{2 if each.seconds < 1 else 1}f} s, {each.gigabytes:.1f} GB" for each in (ours, theirs))
    print(f"| {work} | {next(cells)} | {beside} | {next(cells)} | {theirs.seconds / ours.seconds:.1f} |")
    sys.stdout.flush()


HEADER = "| work | gfuse | beside | that takes | times faster |\n|---|---|---|---|---|"
