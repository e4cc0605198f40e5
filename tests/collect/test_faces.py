import sys
from itertools import combinations

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial import ConvexHull

from collect.errors import UserError
from collect.faces import __main__ as faces
from collect.faces import episodes, heads, makehuman
from collect.faces.render import Renderer
from collect.shards import open_folder


def collect(out, **options):
    faces.main(faces.Options(out=out, **{"episodes": 2, "frames": 6, "workers": 1} | options))
    return open_folder(out)


def person(seed):
    return Renderer(makehuman.load().sample(np.random.default_rng(seed)))


def centre(picture):
    """Of brightness, as x and y from the middle."""
    return np.array([picture.sum(0), picture.sum(1)]) @ (np.arange(150) - 74.5) / picture.sum()


@pytest.fixture(scope="module")
def globe():
    """A unit sphere and its triangles, wound outwards."""
    count = np.arange(2000)
    z, turn = 1 - (2 * count + 1) / len(count), count * np.pi * (3 - 5**0.5)
    vertices = np.stack([np.cos(turn), np.sin(turn), z], 1)
    vertices[:, :2] *= np.sqrt(1 - z[:, None] ** 2)
    triangles = ConvexHull(vertices).simplices
    inward = np.linalg.det(vertices[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    return vertices, triangles


@pytest.fixture
def basel(tmp_path, globe):
    """One small model in both layouts. Its modes stretch x and y, and change the red."""
    vertices, triangles = globe
    shape_basis = np.stack([(vertices * axis).ravel() for axis in np.eye(3)[:2]], 1)
    colour, red = np.tile([0.8, 0.6, 0.4], len(vertices)), np.tile([1.0, 0, 0], len(vertices))
    shape_deviations = np.array([0.2, 0.1])
    savemat(
        tmp_path / "2009.mat",
        {
            "shapeMU": 1e5 * vertices.reshape(-1, 1),
            "shapePC": shape_basis,
            "shapeEV": 1e5 * shape_deviations[:, None],
            "texMU": 255 * colour[:, None],
            "texPC": red[:, None],
            "texEV": [[255 * 0.05]],
            "tl": triangles[:, ::-1] + 1.0,
        },
    )
    with h5py.File(tmp_path / "2017.h5", "w") as file:
        file["shape/model/mean"] = 100 * vertices.ravel()
        file["shape/model/pcaBasis"] = shape_basis
        file["shape/model/pcaVariance"] = (100 * shape_deviations) ** 2
        file["color/model/mean"] = colour
        file["color/model/pcaBasis"] = red[:, None]
        file["color/model/pcaVariance"] = [0.05**2]
        file["shape/representer/cells"] = triangles.T.astype(np.uint32)
    return tmp_path / "2009.mat", tmp_path / "2017.h5"


def test_each_pair_changes_one_factor_over_its_whole_range():
    views = episodes.walk(np.random.default_rng(0), 3000)
    changed = np.diff(views, axis=0) != 0
    assert (changed.sum(axis=1) == 1).all()
    assert changed.mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.03)
    assert views.max(axis=0) == pytest.approx([1.5, 0.4, 1.396], rel=0.01)
    assert views.min(axis=0) == pytest.approx([-1.5, -0.4, -1.396], rel=0.01)


def test_a_shard_shows_one_person_in_the_views_that_its_factors_state(tmp_path):
    shard = collect(tmp_path, seed=3)[1]
    assert (shard.attrs["source"], shard.frame_shape) == ("faces", (150, 150))
    renderer = person([3, 1])
    for row, frame in enumerate(shard.stored(np.arange(6))):
        view = {name: shard.array(f"factors/{name}")[row] for name in shard.factor_names}
        assert np.array_equal(frame, renderer.picture(**view))


def test_people_differ_but_are_framed_alike():
    people = [person(seed) for seed in range(8)]
    pictures = [renderer.picture(0, 0, 0).astype(int) for renderer in people]
    assert all(abs(a - b).mean() > 3 for a, b in combinations(pictures, 2))
    for picture, renderer in zip(pictures, people, strict=True):
        assert abs(picture - picture[:, ::-1]).mean() < 1
        assert 0.35 < (picture > 0).mean() < 0.6
        assert picture[50:85, 50:100].min() < 40  # the pupils
        turned = renderer.picture(1.5, 0.4, 0)
        assert (turned[[0, -1]] > 0).sum() + (turned[:, [0, -1]] > 0).sum() < 20


def test_a_sphere_is_shaded_smoothly_by_lamberts_law(globe):
    vertices, triangles = globe
    picture = Renderer(heads.Head(vertices, np.ones(len(vertices)), triangles)).picture(1, 0.3, 0.7)
    x, y = (np.mgrid[:150, :150][::-1] - 74.5) / 75
    inner = np.hypot(x, y) < 0.9
    x, z = x[inner], np.sqrt(1 - x[inner] ** 2 - y[inner] ** 2)
    expected = 0.15 + 0.15 * z + 0.7 * (x * np.sin(0.7) + z * np.cos(0.7)).clip(0)
    assert picture[inner] == pytest.approx(255 * expected, abs=2.5)


def test_positive_angles_turn_the_nose_right_and_up(globe):
    vertices, triangles = globe
    nose = Renderer(heads.Head(vertices, 1.0 * (vertices[:, 2] > 0.98), triangles))
    assert centre(nose.picture(0.5, 0, 0.5)) == pytest.approx([75 * np.sin(0.5), 0], abs=1.5)
    assert centre(nose.picture(0, 0.4, 0)) == pytest.approx([0, -75 * np.sin(0.4)], abs=1.5)


def test_both_basel_layouts_give_the_same_people(tmp_path, basel, globe):
    for path, unit in zip(basel, [1e5, 100], strict=True):
        model = heads.basel(path)
        assert model.shape.modes[:, 0, 0] / unit == pytest.approx(0.2 * globe[0][:, 0], abs=1e-6)
        assert model.albedo.mean == pytest.approx(0.637, abs=1e-3)
        assert model.albedo.modes == pytest.approx(0.299 * 0.05)
    old, new = (collect(tmp_path / p.stem, model=p)[0].stored(np.arange(6)) for p in basel)
    assert old.max() > 120
    assert abs(old.astype(int) - new).mean() < 0.01
    with pytest.raises(UserError, match="model"):
        collect(tmp_path / "2009")


def test_a_bad_model_is_named(tmp_path, basel):
    (tmp_path / "text.mat").write_text("not a model " * 20)
    (tmp_path / "empty.mat").touch()
    savemat(tmp_path / "other.mat", {"x": 1})
    for path in basel:
        path.with_stem("cut").write_bytes(path.read_bytes()[:5000])
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("shape/model/mean", (10**12,), "f4", chunks=(1000,))
    with h5py.File(basel[1], "r+") as file:
        file["shape/representer/cells"][0, 0] = 10**6
    names = "absent.h5 text.mat empty.mat other.mat cut.mat cut.h5 huge.h5 2017.h5"
    for name in names.split():
        with pytest.raises(UserError, match=f"{name} is not"):
            collect(tmp_path / "shards", model=tmp_path / name)
    assert not (tmp_path / "shards").exists()


def test_a_missing_package_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "embreex.rtcore_scene", None)
    with pytest.raises(UserError, match=r"pip install .*\[faces\]"):
        collect(tmp_path)
