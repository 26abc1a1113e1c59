"""Measures the bundled `leaf` on photos from farms that it was not trained on, for its card."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

_CHECKS = {
    "indonesia": (
        "cane_checks.py",
        "leaves-indonesia",
        ("healthy_flagged", "diseased_flagged", "diseased_named", "names_right"),
    ),
    "other_countries": (
        "real_checks.py",
        "leaves",
        ("sick_flagged", "healthy_flagged_photos", "red_rot_and_rust_named", "ring_spots_given_another_name"),
    ),
}
"""For each result: the script, its directory of photos, and the names of the figures that it prints."""


def measure_unseen_farms(data: Path, work_directory: Path) -> dict[str, Any]:
    """Run both checks on the installed model, and return their figures, whether or not they meet the bars."""
    results = {}
    for name, (script, photo_directory, keys) in _CHECKS.items():
        figures = _run_check(data.parent / "flights" / script, work_directory)
        photo_count = len(list(data.glob(f"real-checks/{photo_directory}/*/*.jpg")))
        results[name] = {"photos": photo_count} | dict(zip(keys, figures, strict=True))
    return results


def describe_tests(results: dict[str, Any]) -> str:
    """Return the `tested_on` text of the card for its `results`."""
    indonesia, others, test = results["indonesia"], results["other_countries"], results["test"]
    return (
        f"{indonesia['photos']} field photos from a farm in Indonesia, where it flags "
        f"{indonesia['diseased_flagged']:.0%} of the diseased leaves and {indonesia['healthy_flagged']:.0%} of the "
        f"healthy ones, and names {indonesia['diseased_named']:.0%}; {indonesia['names_right']:.0%} of its disease "
        f"names are right. On {others['photos']} model-labelled photos from Thailand, India and Pakistan it flags "
        f"{others['sick_flagged']:.0%} of the sick leaves, and gives {others['ring_spots_given_another_name']:.0%} of "
        f"the ring spots another disease's name. On {test['all']['photos']} other photos of its own data set it names "
        f"{test['diseased']['right']:.0%} of the diseased, and flags {1 - test['healthy']['right']:.0%} of the "
        "healthy. It has not been tested on real video."
    )


def _run_check(script: Path, work_directory: Path) -> list[float]:
    """Return the figures on the last line that the `leaves` check of `script` prints, without their bars."""
    command = [sys.executable, str(script), "leaves", "--work", str(work_directory)]
    print(output := subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout)
    return [float(number) for number in re.findall(r"(?:[:;]|, and) ([\d.]+) ", output.splitlines()[-1])]
