from pathlib import Path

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
}


@pytest.fixture
def read(tmp_path):
    def read(contents, length=3, files=()):
        path = tmp_path / "labels.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return labels.read(path, length, files)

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


@pytest.mark.parametrize("column", ["File name", "frame"])
def test_rows_find_their_images_by_name(read, column):
    files = [Path("e\N{COMBINING ACUTE ACCENT}1.png"), Path("a2.png"), Path("a10.png")]
    assert_equal(
        read(f"{column},x\né1.png,1\na10,3\nC:\\a\\a2.png,2\n", 3, files), {"x": [1, 2, 3]}
    )
    with pytest.raises(UserError, match=r"line 2: .* no image 'b.png'"):
        read(f"{column},x\nb.png,1\n", 3, files)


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
        ("x;y\n1.234;1\n2;2\n3;3\n", "line 2: 1.234 may have decimals or thousands"),
        ("x;y\n1.5;1\n2,5;2\n3;3\n", "line 3: '2,5'"),
        ("frame,x\n0,1\n7,2\n", "line 3: the clip has no frame '7'"),
        ("frame,x\n0,1\n0,2\n", "lines 2 and 3"),
        (b"PK\3\4\0\0", "save the sheet as CSV"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, contents, cause):
    with pytest.raises(UserError, match=f"labels.csv.*{cause}"):
        read(contents)
