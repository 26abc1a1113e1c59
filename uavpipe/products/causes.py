"""The causes to check, summarised by class."""

from collections.abc import Iterable

from uavpipe.results import Finding


def summarise_causes(findings: Iterable[Finding]) -> dict[str, str]:
    """Join the distinct `causes_to_check` of each class. They differ where a leaf has two candidate diseases."""
    by_class: dict[str, dict[str, None]] = {}
    for finding in findings:
        if finding.causes_to_check:
            by_class.setdefault(finding.class_name, {})[finding.causes_to_check] = None
    return {class_name: "; ".join(texts) for class_name, texts in by_class.items()}
