"""An architecture's recipe: a stock Ultralytics layout, and the parts that change it. They lie in designs/."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from uavpipe.errors import InputError
from uavpipe.support.yaml_files import Section, read_section

Name = int | str
"""Of a layer. The stock layers go by their numbers."""


class Layer(Section):
    """A new layer, or what changes in a stock one."""

    inputs: Name | list[Name] | None = None
    module: str | None = None
    """One of Ultralytics', with `repeats` and `args` as its layouts write them."""
    repeats: int | None = None
    args: list[Any] | None = None
    block: str | None = None
    """FILE.CLASS in blocks/, which is given `options`, and `channels` and `stride` if they are set."""
    channels: int | None = None
    stride: int | None = None
    options: dict[str, Any] = Field(default_factory=dict)


class Part(Section):
    layers: dict[Name, Layer] = Field(default_factory=dict)
    box_loss: str | None = None
    """FILE.CLASS in losses/, as is the next."""
    class_loss: str | None = None


class Design(Section):
    layouts: dict[str, str]
    """For each architecture of this design, the Ultralytics layout that it starts from."""
    paper_classes: int
    parameters: dict[str, int] = Field(default_factory=dict)
    """Of each architecture with that many classes, so that listing it needs no torch. A test holds them true."""
    base: Part = Part()
    parts: dict[str, Part] = Field(default_factory=dict)
    """Each can be switched off."""


@dataclass(frozen=True)
class Architecture:
    name: str
    design: Design

    @property
    def layout(self) -> str:
        """Name the stock layout that it starts from."""
        return self.design.layouts[self.name]

    @property
    def segments(self) -> bool:
        """Tell whether it gives masks."""
        return "-seg" in self.layout

    def parts_without(self, off: Collection[str]) -> list[Part]:
        """List its base and the parts that are not switched off."""
        self.check_parts(off)
        return [self.design.base, *(part for name, part in self.design.parts.items() if name not in off)]

    def check_parts(self, names: Collection[str]) -> None:
        """Refuse the name of a part that it doesn't have."""
        if unknown := set(names) - self.design.parts.keys():
            known = f"Its parts are {', '.join(self.design.parts)}." if self.design.parts else "It has none."
            raise InputError(f"{self.name} has no part '{min(unknown)}'. {known}")


def read_designs(folder: Path) -> dict[str, Architecture]:
    """Read the recipes in a folder, by the names of their architectures."""
    designs = [read_section(Design, path, "architecture recipe") for path in sorted(folder.glob("*.yaml"))]
    return {name: Architecture(name, design) for design in designs for name in design.layouts}
