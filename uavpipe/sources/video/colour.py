"""Brings HLG and log footage to the ordinary colours that the models were trained on."""

from dataclasses import dataclass

import cv2
import numpy as np

_CODES = np.linspace(0, 1, 256)


@dataclass(frozen=True)
class Profile:
    light: np.ndarray
    """The scene's light for each of 256 codes, with white paper near 1."""
    to_bt709: np.ndarray
    gamma: float

    def to_standard(self, rgb: np.ndarray) -> np.ndarray:
        """Convert a picture to BT.709."""
        light = cv2.transform(cv2.LUT(rgb, self.light.astype(np.float32)), self.to_bt709)
        roots = cv2.convertScaleAbs(cv2.sqrt(np.maximum(light, 0, out=light)), alpha=255)
        return cv2.LUT(roots, np.rint(255 * _CODES ** (2 / self.gamma)).astype(np.uint8))


def _hlg_light(codes: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100."""
    return np.where(codes <= 0.5, codes**2 / 3, (np.exp((codes - 0.55991073) / 0.17883277) + 0.28466892) / 12)


def _d_log_light(codes: np.ndarray) -> np.ndarray:
    """DJI's white paper on D-Log and D-Gamut."""
    return np.where(codes <= 0.14, (codes - 0.0929) / 6.025, (10 ** (3.89616 * codes - 2.27752) - 0.0108) / 0.9892)


def _d_log_m_light(codes: np.ndarray) -> np.ndarray:
    """DJI publishes no curve. This one doubles every 0.178 of code, and puts mid-grey at 0.4, as users measure."""
    return 0.18 * (2 ** (codes / 0.178) - 1) / (2 ** (0.4 / 0.178) - 1)


_BT2020 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_D_GAMUT = np.array([[1.6746, -0.5797, -0.0949], [-0.0981, 1.3340, -0.2359], [-0.0410, -0.2430, 1.2840]])
PROFILES = {
    # BT.2408 puts white at 75%. An HLG display's gamma of 1.2 against an ordinary one's 2.4 leaves 2.
    "hlg": Profile(_hlg_light(_CODES) / _hlg_light(np.array(0.75)), _BT2020, 2.0),
    "d-log": Profile(_d_log_light(_CODES), _D_GAMUT, 2.2),
    "d-log-m": Profile(_d_log_m_light(_CODES), (_D_GAMUT + np.eye(3)) / 2, 2.2),
}


def colour_of(logged_mode: str, tagged_hlg: bool) -> str:
    """Name the footage's colour: a key of PROFILES, or 'standard'. Only the SRT tells log footage from ordinary."""
    mode = logged_mode.replace("_", "").replace("-", "")
    return "hlg" if tagged_hlg else {"dlog": "d-log", "dlogm": "d-log-m", "hlg": "hlg"}.get(mode, "standard")
