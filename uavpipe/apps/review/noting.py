"""What a person adds to a run in its review: notes, photos, missed patches and observations."""

import hashlib
import io
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import shapely
from PIL import Image, ImageOps

from uavpipe.errors import InputError
from uavpipe.geometry.polygons import polygonal
from uavpipe.products.fields.noted import standing_notes
from uavpipe.products.fields.observations import read_observations
from uavpipe.store import names
from uavpipe.store.field_notes import FieldNote, Subject, add_field_notes, add_new_field_notes
from uavpipe.store.run import StoredRun
from uavpipe.support.files import replacing

_PHOTO_PX, _QUALITY = 2400, 88


def drawable_classes(run: StoredRun) -> list[str]:
    """List the classes that were looked for from above, on ground that is on the map."""
    models = [m for m in run.manifest.models if m.tiles and not m.closeup and run.coverages[m.name].seen_m.area]
    return list(dict.fromkeys(name for model in models for name in model.reported_classes))


def write_note(run: StoredRun, finding_id: int, note: str, lab_result: str, photo: bytes | None) -> None:
    """Set a finding's note and lab result, and its photo if there is a new one."""
    earlier = {each.finding_id: each.note for each in standing_notes(run)}.get(finding_id)
    if not earlier:
        if not (finding := next((each for each in run.findings if each.id == finding_id), None)):
            raise InputError(f"There is no finding {finding_id}.")
        wkt = shapely.Point(finding.lon, finding.lat).wkt if finding.geometry else None
        earlier = FieldNote(subject=Subject.of(finding), wkt=wkt)
    values = {"note": note.strip() or None, "lab_result": lab_result.strip() or None}
    values["photo"] = _store_photo(run.folder, photo) if photo else earlier.photo
    is_removed = not (earlier.is_patch or any(values.values()))
    changed = dict(earlier) | values | {"at": datetime.now(UTC), "is_removed": is_removed}
    add_field_notes(run, [FieldNote.model_validate(changed)])


def _store_photo(run_folder: Path, data: bytes) -> str:
    """Store an upright JPEG of a photo, and give its path in the run."""
    try:
        with Image.open(io.BytesIO(data)) as image:
            image.thumbnail((_PHOTO_PX, _PHOTO_PX))
            upright = ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError("That file is not a photo that can be read.") from error
    name = f"{names.FIELD_PHOTOS}/{hashlib.sha256(data).hexdigest()[:16]}.jpg"
    with replacing(run_folder / name) as draft:
        upright.save(draft, "JPEG", quality=_QUALITY)
    return name


def draw_patch(run: StoredRun, class_name: str, corners_m: Sequence[tuple[float, float]]) -> int:
    """Add a patch that the models missed, and give its id."""
    if class_name not in drawable_classes(run):
        raise InputError(f"No model looked for {class_name} on this map.")
    outline_m = polygonal(shapely.Polygon(corners_m)) if len(corners_m) >= 3 else shapely.Polygon()
    if not (outline_m & run.seen_m).area:
        raise InputError("A patch needs three corners or more, on ground that was seen.")
    patch = FieldNote(wkt=shapely.to_wkt(run.ground.to_lonlat(outline_m), 9), class_name=class_name)
    add_field_notes(run, [patch])
    return next(each.finding_id for each in standing_notes(run) if each.note.key == patch.key and each.finding_id)


def remove_patch(run: StoredRun, finding_id: int) -> None:
    """Take a drawn patch away."""
    patches = [each.note for each in standing_notes(run) if each.note.is_patch and each.finding_id == finding_id]
    add_field_notes(run, [each.model_copy(update={"is_removed": True, "at": datetime.now(UTC)}) for each in patches])


def import_observations(run: StoredRun, name: str, data: bytes) -> int:
    """Add the observations in an uploaded file, and count the new ones."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "observations")).write_bytes(data)
        try:
            return add_new_field_notes(run, read_observations(path))
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from error
