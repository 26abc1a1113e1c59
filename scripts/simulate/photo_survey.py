"""A drone's photos of 20 megapixels at 80% overlap, cut from a picture of the ground."""

from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from uavpipe.geometry.crs import LocalGround
from uavpipe.sources.pictures import read_rgb

SIZE_PX, GSD_M, FOCAL_35MM, OVERLAP = (5472, 3648), 0.0125, 24, 0.8
_DIAGONAL_35MM = 43.27


def write_photo_survey(ground: Path, folder: Path, passes: int = 15, photos_a_pass: int = 20) -> None:
    """Fly north and south over a picture that is mirrored at its edges. Each of its pixels is one of a photo's."""
    folder.mkdir(parents=True)
    rgb, origin, rng = read_rgb(ground), LocalGround(25.13, 102.75), np.random.default_rng(0)
    height_m = GSD_M * np.hypot(*SIZE_PX) * FOCAL_35MM / _DIAGONAL_35MM
    for number in range(passes * photos_a_pass):
        leg, step = divmod(number, photos_a_pass)
        corner_px = np.rint((1 - OVERLAP) * np.multiply(SIZE_PX, (leg, photos_a_pass - 1 - step if leg % 2 else step)))
        shift = np.column_stack([np.eye(2), -corner_px])
        photo = cv2.warpAffine(rgb, shift, SIZE_PX, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        ((lon, lat),) = origin.points_to_lonlat(np.array([corner_px * (GSD_M, -GSD_M) + rng.normal(0, 0.3, 2)]))
        exif = Image.Exif()
        clock = f"2026:06:12 09:{number // 30:02}:{2 * (number % 30):02}"
        exif.get_ifd(IFD.Exif).update({Base.FocalLengthIn35mmFilm: FOCAL_35MM, Base.DateTimeOriginal: clock})
        place = {GPS.GPSLatitude: _sexagesimal(lat), GPS.GPSLongitude: _sexagesimal(lon)}
        exif.get_ifd(IFD.GPSInfo).update(place | {GPS.GPSLatitudeRef: "N", GPS.GPSLongitudeRef: "E"})
        pose = {"RelativeAltitude": height_m, "GimbalYawDegree": 0, "GimbalPitchDegree": -90}
        xmp = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in pose.items())
        tags = {"exif": exif.tobytes(), "xmp": f"<rdf:Description {xmp}/>".encode()}
        Image.fromarray(photo).save(folder / f"DJI_{number:04}.JPG", "JPEG", quality=85, **tags)


def _sexagesimal(degrees: float) -> tuple[int, int, Fraction]:
    return int(degrees), 0, Fraction(degrees % 1 * 3600).limit_denominator(10**5)
