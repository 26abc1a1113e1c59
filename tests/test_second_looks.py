"""Small tiles: how they share an atlas, and the rechecks and gaps that they are for."""

from itertools import combinations

import numpy as np
import pytest
import shapely
from colour_model import ColourBackend
from flying import Flight
from hypothesis import given
from hypothesis import strategies as st
from test_flights import assert_each_found_once

from uavpipe.geometry.homography import translation
from uavpipe.localise.keyframes import PoseEdge
from uavpipe.tiling.atlas import lay_out
from uavpipe.tiling.ground_grid import ShownGround
from uavpipe.tiling.tiles import covering_tiles, full_tiles, square_tile

ALL = shapely.box(-1e4, -1e4, 1e4, 1e4)


@given(st.lists(st.integers(0, 2), max_size=40))
def test_tiles_fill_the_fewest_atlases_without_overlap(halvings):
    tiles = [square_tile(7 * index, 0, 640, ALL, each) for index, each in enumerate(halvings)]
    atlases = list(lay_out(tiles, np.eye(3), 640))
    assert len(atlases) == np.ceil(full_tiles(tiles))
    assert sorted(cell.tile for atlas in atlases for cell in atlas.cells) == list(range(len(tiles)))
    for atlas in (each.cells for each in atlases):
        boxes = [shapely.box(*cell.corner_px, *np.add(cell.corner_px, cell.side_px)) for cell in atlas]
        assert [cell.side_px for cell in atlas] == [640 >> halvings[cell.tile] for cell in atlas]
        assert shapely.box(0, 0, 640, 640).contains(boxes).all()
        assert not any((a & b).area for a, b in combinations(boxes, 2))


@given(st.floats(1, 1500), st.floats(1, 1500), st.integers(0, 2))
def test_tiles_of_any_size_cover_a_region(width_px, height_px, halvings):
    region = shapely.box(3, 5, 3 + width_px, 5 + height_px)
    shown = shapely.union_all([tile.shown for tile in covering_tiles(region, 640, halvings)])
    assert shown.buffer(1, join_style="mitre").contains(region)


@pytest.mark.parametrize(("shift_px", "gap_px"), [(0, 0), (-20, 0), (-80, 48)])
def test_a_grid_that_slips_by_more_than_the_overlap_leaves_a_gap(shift_px, gap_px):
    points, ground = np.mgrid[:3, :3].reshape(2, -1).T * 500.0, ShownGround()
    cores = [shapely.box(0, top, 608, top + 608) for top in (0, 608)]
    ground.advance(None, np.eye(3))
    ground.add([cores[0].buffer(16)], ALL)
    ground.advance(PoseEdge(0, 1, points, points, 0), translation(0, shift_px))
    ground.add([cores[1].buffer(16)], ALL)
    assert shapely.area(ground.gaps(cores, ALL)).sum() / 592 == pytest.approx(gap_px, abs=1)


@pytest.fixture
def unsure_of_blue(monkeypatch):
    def segment(self, tile, real=ColourBackend._segment):
        anchors, prototypes = real(self, tile)
        anchors[5] /= 3
        return [anchors, prototypes]

    monkeypatch.setattr(ColourBackend, "_segment", segment)


@pytest.mark.usefixtures("unsure_of_blue")
@pytest.mark.parametrize("key_frames", [False, True])
def test_only_what_is_undecided_gets_a_second_look(run_colours, line, key_frames):
    result = run_colours(line[1], looks={"key_frames": key_frames})
    assert_each_found_once(result, line[0])
    red, blue = (np.mean([f.looks > 1 for f in result.findings if f.class_name == name]) for name in ("red", "blue"))
    assert red < 0.45 < 0.7 < blue
    assert all((result.folder / finding.picture).exists() for finding in result.findings)


@pytest.mark.usefixtures("unsure_of_blue")
def test_a_second_look_clears_a_weak_sighting_that_moves_with_the_camera(run_colours, line, tmp_path):
    def with_specks(time_s, rgb):
        for left in range(60, 900, 70):
            rgb[264:276, left : left + 12] = (40, 40, 225)
        return rgb

    video = Flight(line[0].ground, line[0].waypoints, spoil=with_specks).write(tmp_path)
    once, twice = (run_colours(video, tmp_path / str(on), looks={"recheck": on}).findings for on in (False, True))
    specks = [
        sum(finding.area_m2 < 0.12 and finding.class_name == "blue" for finding in each) for each in (once, twice)
    ]
    assert specks[1] < specks[0] / 3 > 5
