"""Camera angles from a photo's XMP, whose namespaces and conventions differ by manufacturer."""

from collections.abc import Mapping

_HORIZON_PITCH_TAGS = ("drone-dji:Gimbal{}Degree", "drone-parrot:Camera{}Degree")
"""Tag patterns whose pitch is 0 at the horizon and -90 at the nadir."""
_HORIZON_PITCH_MODELS = ("XL715",)
"""EXIF models that use that convention in Pix4D's `Camera:Pitch` too, which is specified as 0 at the nadir."""
_MIN_PIX4D_PITCH_DEG = -45
"""A lower `Camera:Pitch` would look further backwards than gimbals turn, so it is measured from the horizon."""


def read_camera_angles(fields: Mapping[str, float], camera_model: str) -> tuple[float | None, float | None]:
    """Return the camera's yaw and pitch in degrees from the XMP `fields`; None for an angle that is not recorded.

    The pitch is -90 at the nadir. DJI's Mini 2 writes 0 for all three gimbal angles, whatever the attitude, so such
    a triple counts as not recorded. Without gimbal angles, the yaw is the airframe's.
    """
    for pattern in _HORIZON_PITCH_TAGS:
        yaw_deg, pitch_deg, roll_deg = (fields.get(pattern.format(angle)) for angle in ("Yaw", "Pitch", "Roll"))
        if yaw_deg == pitch_deg == 0 and not roll_deg:
            continue
        if abs(roll_deg or 0) > 90 and yaw_deg is not None and pitch_deg is not None:
            return yaw_deg % 360 - 180, -180 - pitch_deg  # the same attitude, written from past the nadir
        if yaw_deg is not None or pitch_deg is not None:
            return yaw_deg, pitch_deg
    yaw_deg, pitch_deg = fields.get("Camera:Yaw", fields.get("drone-dji:FlightYawDegree")), fields.get("Camera:Pitch")
    if pitch_deg is None or pitch_deg < _MIN_PIX4D_PITCH_DEG or camera_model.endswith(_HORIZON_PITCH_MODELS):
        return yaw_deg, pitch_deg
    return yaw_deg, pitch_deg - 90
