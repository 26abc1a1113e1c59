"""What the two training scripts share."""

import argparse
import shutil
from pathlib import Path

from uavpipe.models.card import DataSource, ModelCard, write_card
from uavpipe.models.catalogue import BUNDLED, WEIGHTS

LEAF_PHOTOS = DataSource(
    source="By their file names, the Sugarcane Leaf Disease Dataset of S. Daphal and S. Koli (Mendeley Data, "
    "10.17632/9424skmnrk.1), who labelled each photo; from the copies in "
    "github.com/Neill-Erasmus/sugarcane-leaf-disease-detection at aa6d1a2 and "
    "github.com/KiranYBPatil/Sugarcane_Disease_Detector at 6b0b5bf",
    licence="Third parties report CC BY 4.0; neither copy states a licence for the photos",
)
MORE_LEAF_PHOTOS = DataSource(
    source="By its class names and counts, the sugarcane leaf data set of Thite, Suryawanshi, Patil and Chumchu "
    "(10.1016/j.dib.2024.110268), who labelled each photo; from the copy in "
    "github.com/dishak8055-glitch/sugarcane-leaf-disease-detection at 6f1c003",
    licence="Third parties report CC BY 4.0; the copy states no licence",
)
REAL_GROUND = (
    DataSource(
        source="Potato field orthomosaic, training strip: Chenghao Lu and Kang Yu, PrecisionAg Lab; "
        "github.com/paglab/UAV-weed-detection-paper at 7680ff9",
        licence="MIT",
    ),
    DataSource(
        source="Six drone photos of parkland: Piero Toffanin; "
        "github.com/pierotofy/drone_dataset_brighton_beach at 9506a9b",
        licence="BSD-2-Clause",
    ),
)
MORE_REAL_GROUND = (
    DataSource(
        source="Soil, straw and seedlings: github.com/JoelWeberDev/agricultural_crop_row_detection at a07e9ab",
        licence="MIT",
    ),
    DataSource(
        source="A village from a kite: Andrew Zaborowski, OpenStreetMap-PL; "
        "github.com/merkato/odm_boruszyn_kap at f8e9eab",
        licence="CC BY 3.0",
    ),
    DataSource(
        source="Dry ground and scrub: Dennis Baldwin; github.com/OpenDroneMap/odm_data_caliterra at bec3dc7",
        licence="CC0",
    ),
)
OTHER_LEAVES = DataSource(
    source="Leaves and fruit that are not cane: Roboflow Universe, "
    "artificial-intelligence-82oex/detecting-diseases v6; "
    "from github.com/0x90Vold/Plant-Disease-Detection at 63a919a",
    licence="CC BY 4.0",
)
SIMULATOR = DataSource(source="Cane fields from simulate", licence="AGPL-3.0-only")


def parse_arguments(description: str | None, epochs: int) -> argparse.Namespace:
    """Read the options that the training scripts share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("work", type=Path, help="a scratch folder; give the same one again to resume")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared" / "data")
    parser.add_argument("--epochs", type=int, default=epochs)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--output", type=Path, help="the model's folder [default: the bundled one]")
    return parser.parse_args()


def publish(card: ModelCard, weights: Path, folder: Path | None) -> None:
    """Write a model's weights and card into its folder."""
    folder = folder or BUNDLED[card.name]
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(weights, folder / WEIGHTS)
    write_card(folder, card)
    print(f"Wrote {folder}: {card.results}")
