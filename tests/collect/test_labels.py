from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

from collect.errors import UserError
from collect.video import labels

CLEAN = "x,durée\n1.5,-2\n,1200\n0.125,3\n"
VALUES = {"x": [1.5, np.nan, 0.125], "durée": [-2, 1200, 3]}
SAVED = {
    "clean": CLEAN,
    "excel utf-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel windows": CLEAN.encode("cp1252"),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "german": "sep=;\nx;durée\n1,5;-2\n;1.200\n0,125;3\n",
    "french": "x;durée\n1,5;\N{MINUS SIGN}2\n;1\N{NARROW NO-BREAK SPACE}200\n0,125;3\n",
    "quoted decimal commas": 'x,durée\n"1,5",-2\n,1200\n"0,125",3\n',
    "formatted": 'x,durée\n150%,-2.00\n#N/A,"1,200.00"\n1.25E-01,+3\n',
    "title and margins": ",Run 7,,\n,,,\n,x,durée,\n,1.5,-2,\n,,1200,\n,,,\n,0.125,3,\n,,,\n",
    "typed": ' x , "durée"\n1.5, -2\nn/a, 1200\n.125, 3',
    "pandas index": ",x,durée\n0,1.5,-2\n1,,1200\n2,0.125,3\n",
    "notes": 'x,durée,note\n1.5,-2,"a;\nb"\n,1200\n0.125,3,c\n',
    "shuffled": "Frame,x,durée\n2,0.125,3\n0,1.5,-2\n1,,1200\n",
    "counted from one": "frame_id,x,durée\n1,1.5,-2\n2,,1200\n3,0.125,3\n",
    "by time": "Time (s),x,durée\n0.07,0.125,3\n0,1.5,-2\n0.03,,1200\n",
    "by milliseconds": "time_ms,x,durée\n67,0.125,3\n0,1.5,-2\n33,,1200\n",
    "by a still's name": "image_name,x,durée\ni2.png,0.125,3\ni0.png,1.5,-2\ni1.png,,1200\n",
    "index saved twice": ",Unnamed: 0,frame,x,durée\n0,2,2,0.125,3\n1,0,0,1.5,-2\n2,1,1,,1200\n",
    **{
        key: f"{key},x,durée\n2,0.125,3\n0,1.5,-2\n1,,1200\n"
        for key in ["frame_idx", "FrameNo.", "Frame #", "frames", "video frame"]
    },
}


@pytest.fixture
def read(tmp_path):
    def read(contents, length=3, files=(), first_frame=None):
        path = tmp_path / "labels.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return labels.read(path, np.arange(length) / 30, files, first_frame)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_sheet_reads_like_a_clean_file(read, form):
    assert_equal(read(SAVED[form]), VALUES)


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), ("\t", ","), ("\t", ".")])
def test_any_numbers_come_back_exactly(read, sep, decimal):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 3)) * 10.0 ** rng.integers(-20, 20, (200, 3))
    values[rng.random(values.shape) < 0.3] = np.nan
    text = pd.DataFrame(values, columns=[*"abc"]).to_csv(sep=sep, decimal=decimal, index=False)
    assert_equal(read(text, 200), dict(zip("abc", values.T, strict=True)))


def test_frames_without_a_label_are_absent(read):
    assert_equal(read("frame,lit\n1,TRUE\n0,false\n"), {"lit": [0, 1, np.nan]})
    assert_equal(read("speed m/s\n4\n\n6\n"), {"speed m_s": [4, np.nan, 6]})


@pytest.mark.parametrize("column", ["File name", "frame", "image_name", "Bild", ""])
def test_rows_find_their_images_by_name(read, column):
    files = [Path("e\N{COMBINING ACUTE ACCENT}1.png"), Path("a2.png"), Path("a10.png")]
    assert_equal(
        read(f"{column},x\né1.png,1\na10,3\nC:\\a\\a2.png,2\n", 3, files), {"x": [1, 2, 3]}
    )
    with pytest.raises(UserError, match=r"line 2: .* no image 'b.png'"):
        read(f"{column},x\nb.png,1\na2.png,2\n", 3, files)


def test_bare_numbers_name_images_only_in_a_column_of_files(read):
    files = [Path(f"{number}.png") for number in (5, 6, 7)]
    assert_equal(read("file,x\n7,5\n5,6\n", 3, files), {"x": [6, np.nan, 5]})
    assert_equal(read("x\n7\n5\n6\n", 3, files), {"x": [7, 5, 6]})


def test_where_the_count_starts_is_asked_and_not_guessed(read):
    with pytest.raises(UserError, match="--first-frame 0 or --first-frame 1"):
        read("frame,x\n1,5\n2,6\n")
    assert_equal(read("frame,x\n1,5\n2,6\n", first_frame=0), {"x": [np.nan, 5, 6]})
    assert_equal(read("frame,x\n1,5\n2,6\n", first_frame=1), {"x": [5, 6, np.nan]})


def test_a_time_finds_sparse_rows_their_frames_and_is_otherwise_a_factor(read):
    assert_equal(read("time,x\n0,5\n0.0667,6\n"), {"x": [5, np.nan, 6]})
    assert_equal(read("time\n1700000000\n1700000001\n1700000002\n")["time"] - 17e8, [0, 1, 2])
    assert_equal(read("time\n4\n5\n4\n"), {"time": [4, 5, 4]})


def poses(animals):
    """Random points of these animals in 6 frames, some absent: (animal, xy, point, frame)."""
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 999, (len(animals), 2, 2, 6))
    points[0, :, :, 0] = points[-1, :, 1, 3] = points[..., 5] = np.nan
    return points, {
        f"{animal}_{point}_{axis}".removeprefix(f"{animal}_" * (len(animals) == 1)): series
        for animal, track in zip(animals, points, strict=True)
        for axis, values in zip("xy", track, strict=True)
        for point, series in zip(["nose", "left ear"], values, strict=True)
    }


ANIMALS = pytest.mark.parametrize("animals", [["rat"], ["rat", "mouse"]], ids=len)


@ANIMALS
@pytest.mark.parametrize("rows", ["predicted", "paths", "split paths", "stills of the video"])
def test_deeplabcuts_files_are_read_as_they_are(read, animals, rows):
    points, wanted = poses(animals)
    levels = {"scorer": ["me"], "individuals": animals, "bodyparts": ["nose", "left ear"]}
    levels["coords"] = ["x", "y", "likelihood"]
    table = pd.DataFrame(
        np.concatenate([points, points[:, :1] / 999], 1).transpose(3, 0, 2, 1).reshape(6, -1),
        columns=pd.MultiIndex.from_product(levels.values(), names=levels),
    )
    if len(animals) == 1:
        table = table.droplevel("individuals", axis=1)
    files = [Path(f"img{frame:03}.png") for frame in range(6)]
    if rows != "predicted":
        paths = [("labeled-data", "v2", file.name) for file in files]
        table.index = pd.Index(paths if rows == "split paths" else map("\\".join, paths))
        table = table.drop(columns="likelihood", level="coords").iloc[4::-1]
    assert_equal(read(table.to_csv(), 6, files if "paths" in rows else []), wanted)


@ANIMALS
def test_sleaps_csv_is_read_as_it_is(read, animals):
    points, wanted = poses(animals)
    lines = ["track,frame_idx,instance.score,nose.x,nose.y,nose.score,left ear.x,left ear.y"]
    for frame in range(6):
        for animal, ((x, ear_x), (y, ear_y)) in zip(animals, points[..., frame], strict=True):
            if np.isfinite(x):
                lines.append(f"{animal},{frame},0.9,{x},{y},0.8,{ear_x},{ear_y}".replace("nan", ""))
    assert_equal(read("\n".join(lines), 6), wanted)


@ANIMALS
@pytest.mark.parametrize("frames_first", [False, True])
def test_sleaps_analysis_file_is_read_as_it_is(tmp_path, animals, frames_first):
    (points, wanted), path = poses(animals), tmp_path / "a.analysis.h5"
    with h5py.File(path, "w") as file:
        tracks = points[..., :5]  # it ends at the last frame that has an animal
        file["tracks"] = tracks.transpose(3, 0, 2, 1) if frames_first else tracks
        if frames_first:
            file["tracks"].attrs["dims"] = '["frame", "track", "node", "xy"]'
        file["node_names"] = np.array([b"nose", b"left ear"])
        file["track_names"] = np.array(animals, "S") if len(animals) > 1 else []
    assert_equal(labels.read(path, np.arange(6)), wanted)
    with pytest.raises(UserError, match="has 5 frames but the clip 4"):
        labels.read(path, np.arange(4))
    with h5py.File(path, "r+") as file:
        del file["tracks"]
    with pytest.raises(UserError, match="not SLEAP's analysis file"):
        labels.read(path, np.arange(6))


def test_a_row_for_each_animal_gives_each_its_factors(read):
    wanted = {"a_x": [1, 3, np.nan, np.nan], "b_x": [2, 4, np.nan, np.nan]}
    assert_equal(read("frame,animal,x\n0,a,1\n0,b,2\n1,b,4\n1,a,3\n", 4), wanted)
    assert_equal(read("time,Track ID,x\n0,a,1\n0,b,2\n.03,b,4\n.03,a,3\n", 4), wanted)
    with pytest.raises(UserError, match="column 'Bild' counts them"):
        read("Bild,animal,x\n0,a,5\n0,b,5\n1,a,5\n1,b,5\n2,a,5\n2,b,5\n", 6)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("", "no header"),
        ("1,2\n3,4\n5,6\n", "no header"),
        ("x,y\n", "no column of numbers"),
        ("x\n1\n2\n", "2 rows of labels for 3 frames"),
        ("x,x\n1,2\n", "two columns 'x'"),
        ("x\n1\n#DIV/0!\n3\n", "line 3: '#DIV/0!' in column 'x'"),
        ("x\n1\n1e999\n3\n", "line 3: '1e999'"),
        ("x\n1,5\n2,5\n3\n", "line 2 has more cells"),
        ("x;y\n1.234;1\n2;2\n3;3\n", "line 2: 1.234 in column 'x' may have decimals or thou"),
        ("x;y\n28.800;0,5\n0;1\n31.100;2\n", "28.800 in column 'x' may have decimals"),
        ('x,y\n0.5,"28,800"\n1,"1,250"\n2,\n', "28,800 in column 'y' may have decimals"),
        (",x\n2,5\n1,6\n0,7\n", "the column without a name counts them"),
        ("Bild,x\n2,5\n3,6\n1,7\n", "column 'Bild' counts them"),
        ("still,x\na1.png,5\na2.png,6\na0.png,7\n", "column 'still' counts them"),
        ("frame,frame_id,x\n0,1,5\n1,0,6\n", "they disagree"),
        ("time,x\n0,5\n9,6\n", "line 3: the clip has no frame '9'"),
        ("t,x\n0,5\n2,6\n", "frames or seconds"),
        ("track,frame_idx,a.x,a.y\n,0,1,1\n,0,2,2\n", "name each row's animal"),
        ("x;y\n1.5;1\n2,5;2\n3;3\n", "line 3: '2,5'"),
        ("frame,x\n0,1\n7,2\n", "line 3: the clip has no frame '7'"),
        ("frame,x\n0,1\n0,2\n", "lines 2 and 3"),
        (b"PK\3\4\0\0", "save the sheet as CSV"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, contents, cause):
    with pytest.raises(UserError, match=f"labels.csv.*{cause}"):
        read(contents)
