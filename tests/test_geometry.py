import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from uavpipe.geometry.camera import Camera, px_to_view, usable_view, view_corners, view_to_ground
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import fit_similarity, project, scale_at, scaling, translation
from uavpipe.geometry.masks import mask_to_polygon
from uavpipe.geometry.polygons import clip_convex
from uavpipe.localise.initialisation import moved
from uavpipe.tiling.resampling import cut_tile

ASPECT = 9 / 16


def poses(max_pitch_deg=-45):
    angles = (st.floats(*np.radians(limits)) for limits in [(-180, 180), (-100, max_pitch_deg), (-10, 10)])
    return st.tuples(st.floats(-5e3, 5e3), st.floats(-5e3, 5e3), st.floats(1, 120), *angles).map(np.array)


view_points = st.tuples(st.floats(-0.5, 0.5), st.floats(-ASPECT / 2, ASPECT / 2))


@pytest.mark.parametrize(
    ("yaw_deg", "pitch_deg", "view", "ground_m"),
    [
        (0, -90, (0.35, 0), (8, 0)),  # facing north, right is east
        (0, -90, (0, -0.175), (0, 4)),  # and up is north
        (90, -90, (0.35, 0), (0, -8)),  # facing east, right is south
        (90, -45, (0, 0), (16, 0)),
    ],
)
def test_compass_conventions(yaw_deg, pitch_deg, view, ground_m):
    pose = np.array([0, 0, 16, *np.radians([yaw_deg, pitch_deg, 0])])
    assert project(view_to_ground(pose, 0.7), [view])[0] == pytest.approx(ground_m, abs=1e-9)


def test_the_centre_of_the_picture_is_the_origin_of_the_view():
    corners = project(px_to_view((3840, 2160)), [(-0.5, -0.5), (3839.5, 2159.5)])
    assert corners == pytest.approx(view_corners(ASPECT)[[0, 2]])


@given(poses(), view_points)
def test_scale_is_the_root_of_the_gain_in_area(pose, point):
    to_ground = view_to_ground(pose, 0.7)
    square = np.array(point) + 1e-4 * view_corners(1)
    side_m = np.sqrt(shapely.Polygon(project(to_ground, square) - pose[:2]).area)
    assert scale_at(to_ground, point) == pytest.approx(side_m / 1e-4, rel=1e-3)


@given(poses(max_pitch_deg=30), view_points, st.floats(1, 40))
def test_the_usable_view_is_the_ground_within_the_range_of_scales(pose, point, finest_m):
    to_ground = view_to_ground(pose, 0.7)
    usable = usable_view(to_ground, ASPECT, (finest_m, 8 * finest_m))
    below_horizon = to_ground[2] @ (*point, 1) > 1e-9
    scale_m = scale_at(to_ground, point) if below_horizon else np.inf
    if 1.01 * finest_m < scale_m < 7.9 * finest_m:
        assert usable.distance(shapely.Point(point)) < 1e-9
    elif not 0.99 * finest_m < scale_m < 8.1 * finest_m:
        assert not usable.contains(shapely.Point(point))


@given(poses(), view_points, st.floats(0.2, 5), st.floats(-3, 3))
def test_moving_a_pose_moves_its_ground_alike(pose, point, zoom, turn):
    gain, shift = zoom * np.exp(1j * turn), 3 - 7j
    before, after = (complex(*project(view_to_ground(p, 0.7), [point])[0]) for p in (pose, moved(pose, gain, shift)))
    assert after == pytest.approx(gain * before + shift, abs=1e-6)


@given(st.floats(0, 6.3), st.floats(-1, 1))
def test_a_line_cuts_a_polygon_into_two_parts_that_add_up(angle, offset):
    line = np.array([np.cos(angle), np.sin(angle), offset])
    parts = [clip_convex(view_corners(ASPECT), side * line) for side in (1, -1)]
    assert sum(shapely.Polygon(part).area for part in parts if len(part) > 2) == pytest.approx(ASPECT)


@given(st.floats(-70, 70), st.floats(-180, 180), st.floats(-5e3, 5e3), st.floats(-5e3, 5e3))
def test_ground_metres_are_true_anywhere(lat, lon, east_m, north_m):
    ground = LocalGround(lat, lon)
    point = ground.to_lonlat(shapely.Point(east_m, north_m))
    assert abs(point.x) <= 180
    assert ground.to_ground(point.y, point.x) == pytest.approx((east_m, north_m), abs=1e-3)
    distance_m = pyproj.Geod(ellps="WGS84").inv(lon, lat, point.x, point.y)[2]
    assert distance_m == pytest.approx(np.hypot(east_m, north_m), abs=1e-3)


def test_an_outline_across_the_antimeridian_is_cut_in_two():
    shape = LocalGround(-16.8, 179.99999).to_lonlat(shapely.box(-10, -10, 10, 10, ccw=False))
    assert [part.exterior.is_ccw for part in shape.geoms] == [True, True]
    assert pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] == pytest.approx(400, rel=1e-3)


@given(st.integers(0, 9), st.integers(0, 9), st.integers(1, 20), st.integers(1, 20))
def test_a_rectangular_mask_keeps_its_exact_edges(left, top, width, height):
    mask = np.zeros((top + height, left + width + 2), bool)
    mask[top:, left : left + width] = True
    assert mask_to_polygon(mask).equals(shapely.box(left - 0.5, top - 0.5, left + width - 0.5, top + height - 0.5))


@given(arrays(bool, (12, 12)))
def test_any_mask_gives_a_valid_polygon_inside_it(mask):
    polygon = mask_to_polygon(mask)
    assert polygon.geom_type in ("Polygon", "MultiPolygon")
    assert polygon.is_valid
    assert polygon.is_empty if not mask.any() else shapely.box(-0.5, -0.5, 11.5, 11.5).covers(polygon)


def test_a_ring_keeps_its_hole():
    radii = np.hypot(*np.mgrid[-50:51, -50:51])
    mask = (radii < 45) & (radii > 30)
    assert mask_to_polygon(mask).area == pytest.approx(mask.sum(), rel=0.04)


@given(st.floats(0.15, 2.5), st.floats(0, 6.3))
def test_a_tile_shows_a_spot_where_its_matrix_says(zoom, angle):
    rgb = np.zeros((900, 900, 3), np.uint8)
    rgb[441:462, 401:422] = 255
    turn = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    to_tile = translation(50, 44) @ turn @ scaling(zoom, zoom) @ translation(-411, -451)
    tile = cut_tile(rgb, to_tile, shapely.box(10, 4, 90, 84), 96)[6:83, 12:89, 0].astype(float)
    centre = [np.average(axis, weights=tile) for axis in np.mgrid[6:83, 12:89]]
    assert centre == pytest.approx([44, 50], abs=0.2)


def test_a_mask_in_parts_keeps_them_all_but_for_specks():
    mask = np.zeros((100, 200), bool)
    mask[10:50, 10:70] = mask[50:90, 120:170] = mask[95:98, 5:8] = True
    assert sorted(shapely.area(mask_to_polygon(mask).geoms)) == [2000, 2400]


@given(poses(), view_points, st.floats(-0.15, 0.25))
def test_a_camera_with_distortion_maps_there_and_back(pose, point, distortion):
    camera = Camera(view_to_ground(pose, 0.7), 0.7, distortion)
    assert camera.points_to_view(camera.points_to_ground(np.array([point])))[0] == pytest.approx(point, abs=1e-5)


@given(poses(), st.floats(-0.08, 0.08))
def test_one_homography_stands_in_for_the_camera_over_a_tile(pose, distortion):
    camera, tile = Camera(view_to_ground(pose, 0.7), 0.7, distortion), shapely.box(0.35, 0.1, 0.5, 0.25)
    corners = shapely.get_coordinates(tile)
    back = camera.points_to_view(project(camera.homography_over(tile), corners))
    assert np.abs(back - corners).max() < 0.001


@given(st.floats(0.1, 10), st.floats(-3, 3), st.integers(0, 99))
def test_a_similarity_is_found_though_a_point_without_weight_is_far_off(zoom, turn, seed):
    source, gain = np.random.default_rng(seed).normal(size=(8, 2)) @ (1, 1j), zoom * np.exp(1j * turn)
    target = gain * source + (5 - 2j) + np.eye(8)[0] * 99
    assert fit_similarity(source, target, 1 - np.eye(8)[0]) == pytest.approx((gain, 5 - 2j), abs=1e-6)
