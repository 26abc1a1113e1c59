"""Measures the bundled `canopy` on the real checks, for its card. Nothing is chosen by them."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any


def real_results(data: Path, work: Path) -> dict[str, Any]:
    """Run the checks on the installed model, and give their figures, whether they meet the bars or not."""
    command = [sys.executable, data.parent / "flights/real_checks.py", "quiet", "symptoms", "clips", "--work", work]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout  # type: ignore[arg-type]
    print(printed)
    quiet, symptoms, clips = (
        re.findall(rf"^{name}: (.*)", printed, re.M)[0] for name in ("quiet", "symptoms", "clips")
    )
    mean_percent, worst_percent = map(float, re.findall(r"([\d.]+)%", quiet))
    return {
        "no_symptom_flagged_percent": {"mean": mean_percent, "worst": worst_percent},
        "recoloured_cane_f1": {light: float(f1) for light, f1 in re.findall(r"'(\w+)': ([\d.]+)", symptoms)},
        "false_findings_in_three_videos": sum(map(int, re.findall(r"': (\d+)", clips))),
    }


def tested_on(real: dict[str, Any]) -> str:
    """Say what the model was tested on, for its card."""
    worst_percent, worst_f1 = real["no_symptom_flagged_percent"]["worst"], min(real["recoloured_cane_f1"].values())
    return (
        f"real ground with no symptom (at worst {worst_percent:g}% flagged), and one real cane field with recoloured "
        f"plants (at worst F1 {worst_f1:.2f}), in five lights under a simulated camera. "
        "It has never been tested on a real deficiency."
    )
