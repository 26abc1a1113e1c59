"""FFmpeg's rational numbers."""

from fractions import Fraction

from av.rational import AVRational


def to_fraction(rational: AVRational) -> Fraction | None:
    """Convert `rational`, or return None if FFmpeg left it unset."""
    return Fraction(rational.num, rational.den) if rational else None
