"""The text that `uavpipe run` prints at its end."""

import statistics
from collections import Counter
from collections.abc import Iterator

from uavpipe.products.causes import summarise_causes
from uavpipe.results import RunResult


def format_summary(result: RunResult) -> str:
    """Return what a run found, how much of the ground it measured, and where its files are."""
    lines = [*filter(None, [result.warning]), *_format_findings(result), *_format_measured_areas(result)]
    causes = summarise_causes(result.findings)
    lines += [f"Causes to check for {name}: {text}" for name, text in causes.items()]
    if errors_m := [f.position_error_m for f in result.findings if f.position_error_m is not None]:
        lines.append(f"Position error: {statistics.median(errors_m):.1f} m (median)")
    lines += [f"Note: {note}" for note in result.notes if note != result.warning]
    lines += [f"{model} was {text}" for model, text in result.provenance.items()]
    work = f"{result.frames} frames, {result.tiles} tiles, {result.seconds['total']:.0f} s"
    lines.append(f"{result.status.capitalize()} result in {result.folder} ({work})")
    return "\n".join(lines)


def _format_findings(result: RunResult) -> Iterator[str]:
    """Yield the count of findings, and the state of each field or else of the whole run."""
    if not result.tiles:
        yield from [] if result.warning else ["Nothing could be looked at."]
        return
    counts = ", ".join(f"{n} {name}" for name, n in Counter(f.class_name for f in result.findings).most_common())
    if counts:
        yield f"Findings: {len(result.findings)} ({counts})"
    elif not any(each.unmeasured_classes for each in result.fields[:1]):
        yield "Findings: none"
    for each in [each for each in result.fields[1:] if each.state] or result.fields[:1]:
        yield f"{each.name or 'State'}: {each.state}"


def _format_measured_areas(result: RunResult) -> Iterator[str]:
    """Yield the ground that was seen, and the share of it that each model measured."""
    if result.fields and (seen_m2 := result.fields[0].looked_at_m2):
        shares = (f"{model} {value:.0f}%" for model, value in result.measured_percent.items() if value is not None)
        yield f"Looked at: {seen_m2 / 1e4:.3g} ha. Measured by {', '.join(shares)}"
