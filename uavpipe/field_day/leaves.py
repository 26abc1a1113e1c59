"""Adds up the leaves that several recordings saw. Each recording's leaves count for themselves."""

from uavpipe.field_day.merge import Merged
from uavpipe.store.leaves import LeafSample


def joined_leaf_samples(merged: Merged) -> list[LeafSample]:
    """List all parts' samples with the merged findings' ids, and with a robot's metres counted on."""
    ids = {(part, finding.id): number for number, own in merged.sightings.items() for part, finding in own}
    samples, start_m = [], 0.0
    for part in merged.parts:
        for each in part.run.leaf_samples:
            changes = {
                "photo": each.photo and f"{part.run.name}/{each.photo}",
                "finding_ids": tuple(ids[part, number] for number in each.finding_ids if (part, number) in ids),
                "along_m": None if each.along_m is None else round(each.along_m + start_m, 2),
            }
            samples.append(each.model_copy(update=changes))
        start_m += part.run.path_m.length
    return samples
