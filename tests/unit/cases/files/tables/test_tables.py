"""Tables as people save them, from the file to the arrays that the model gets."""

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from onnx_matrix import arrays, storage
from onnx_matrix.cases.files import file_kinds, tables
from onnx_matrix.cases.files.tables import csv_files, table
from onnx_matrix.errors import InputError
from onnx_matrix.graph.ports import Port

pytestmark = pytest.mark.usefixtures("empty_cache")
MATRIX = [Port("X", dtype="float32", shape=("N", 2))]
COLUMNS = [
    Port("size_cm", dtype="float32", shape=("N", 1)),
    Port("count", dtype="int64", shape=("N",)),
    Port("town", dtype="string", shape=("N", 1)),
]
TEXT = [Port("text", dtype="string", shape=("N",))]
CLEAN = "size_cm,count,town\n1.5,2000,Köln\n-0.25,3,São Paulo\n"
BY_COLUMN = [{"size_cm": [[1.5], [-0.25]], "count": [2000, 3], "town": [["Köln"], ["São Paulo"]]}]


@pytest.fixture
def read(tmp_path):
    """Save text, bytes or an Arrow table. Return its samples as lists, and the notes as one text."""

    def read(content, ports):
        path = tmp_path / "rows.csv"
        if isinstance(content, pyarrow.Table):
            path = tmp_path / "rows.parquet"
            pyarrow.parquet.write_table(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        blobs = storage.cached_blobs()
        notes = []
        samples = []
        for sample in tables.read(path, ports, blobs, notes):
            assert [value.dtype for value in sample.values()] == [port.dtype for port in ports]
            samples.append({name: arrays.load(value, blobs).tolist() for name, value in sample.items()})
        return samples, " ".join(notes)

    return read


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN, "2 rows."),
        (CLEAN.encode("utf-8-sig"), ""),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"), ""),
        (CLEAN.encode("cp1252"), "Windows-1252. If 'Köln' in line 2"),
        ("size_cm;count;town\n1,5;2.000;Köln\n-0,25;3;São Paulo\n", "decimal commas"),
        ('"size_cm", "count", "town"\n"1.5", "2,000", "Köln"\n"-0.25", "3.0", "São Paulo"', ""),
        ("sep=:\n" + CLEAN.replace(",", ":"), ""),
        ("TOWN ,Count,Size (cm)\n Köln ,2000,1.5\nSão Paulo,3,-0.25\n", "Spaces around texts"),
        ("Sizes, by town\nRows,2\n\n" + CLEAN, "not used: line 1, line 2."),
        (
            ",size_cm,,count,town,\n0,1.5,,2000,Köln,\n,,,,,\n1,-0.25,,3,São Paulo,\n",
            "lines were passed over: 3",
        ),
        ("size_cm,count,town,price\n1.5,2000,Köln,1\n-0.25,3,São Paulo,2\n", "no input takes 'price'"),
        (CLEAN.partition("\n")[2], "model's order"),
    ],
)
def test_columns_go_to_their_inputs(read, content, note):
    samples, notes = read(content, COLUMNS)
    assert samples == BY_COLUMN
    assert note in notes


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("b,a\n0,1\n2.5,3\n", "'X' takes 'b', 'a'."),
        ("0,1\n2.5,3\n", "line 1 is the first row"),
        ("0;1\n2,5;3\n", "line 1 is the first row"),
        ("Survey\n0,1\n2.5,3\n", "not used: line 1."),
        ("Survey,\nb,a\n0,1\n2.5,3\n", "not used: line 1."),
        (",0,1\n0,0,1\n1,2.5,3\n", "row labels in column 1"),
        ("Unnamed: 0,b,a,Label\n0,0,1,1\n1,2.5,3,0\n", "no input takes 'Label'"),
        ("0,1,cat\n2.5,3,dog\n", "no input takes column 3"),
        ("X_10,price,X_9\n1,7,0\n3,7,2.5\n", "no input takes 'price'"),
        ("Größe,Höhe\nFALSE,TRUE\n2.5,3\n".encode("cp1252"), ""),
    ],
)
def test_columns_make_a_matrix(read, content, note):
    samples, notes = read(content, MATRIX)
    assert samples == [{"X": [[0, 1], [2.5, 3]]}]
    assert note in notes


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('Text\nfine, thanks\n"a ""b""\nc"\nNA\n', ["fine, thanks", 'a "b"\nc', "NA"]),
        ("text\nSão Paulo\n€5\n".encode("cp1252"), ["São Paulo", "€5"]),
        ("first\ntext\n007\n", ["first", "text", "007"]),
        ("review,label\ngood; fast,1\nbad ✅ №1,0\n", ["good; fast", "bad ✅ №1"]),
    ],
)
def test_texts_stay_texts(read, content, texts):
    assert read(content, TEXT)[0] == [{"text": texts}]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 2), [[[1, 2]], [[3, 4]], [[5, 6]]]),
        ((2,), [[1, 2], [3, 4], [5, 6]]),
        ((2, 2), [[[1, 2], [3, 4]], [[5, 6], [1, 2]]]),
        ((None, 1, None), [[[[1, 2]], [[3, 4]], [[5, 6]]]]),
    ],
)
def test_every_row_is_used_whatever_the_batch(read, shape, expected):
    samples, _ = read("a,b\n1,2\n3,4\n5,6\n", [Port("X", dtype="float32", shape=shape)])
    assert [sample["X"] for sample in samples] == expected


def test_an_empty_cell_is_nan_and_is_named(read):
    samples, notes = read("a,b\n1,\nn/a,4\n", MATRIX)
    np.testing.assert_equal(samples[0]["X"], [[1, np.nan], [np.nan, 4]])
    assert "NaN: 'b' in line 2 and 1 more" in notes


@pytest.mark.parametrize(
    ("content", "ports", "cause"),
    [
        ("a;b\n1,234;2\n", MATRIX, "'a' in line 2 is '1,234', which can mean 1234 or 1.234"),
        ("a;b\n1.234;2\n", MATRIX, "can mean 1.234 or 1234"),
        ("a;b\n1,5;2.5\n", MATRIX, "with a decimal point; others have a decimal comma"),
        ("a,b\n1,5,2\n1,2\n", MATRIX, "3 in line 2 and 2 in line 1"),
        ("a,b\n1,2\n3\n", MATRIX, "1 in line 3"),
        ("a,b,c\n1,2,3\n", MATRIX, "has 3 columns ('a', 'b', 'c')"),
        (",a\n0,1\n", MATRIX, "1 column beside its row labels"),
        ("a,b\ncm,kg\n1,2\n", MATRIX, "line 2 is 'cm', which is not a number"),
        ("1x,2\n3,4\n", MATRIX, "line 1 is '1x'"),
        ("1,2\na,b\n3,4\n", MATRIX, "line 2 looks like a header"),
        ("a,b\n1,\n2,\n", MATRIX, "'b' has no values"),
        ("a,b\n1,1e99\n", MATRIX, "which float32 cannot"),
        ("a,b\n", MATRIX, "no rows"),
        ("\n\n", MATRIX, "no rows"),
        (b"PK\x03\x04", MATRIX, "a workbook"),
        ('text\n"open\nshut\n', TEXT, "not valid CSV after line 1"),
        ("\n".join(["text", "Добрый день, как ваши дела"]).encode("cp1251"), TEXT, "encoding cannot be told"),
        (CLEAN.replace("count", "cuont"), COLUMNS, "Did you mean 'cuont'"),
        (CLEAN.replace("2000", ""), COLUMNS, "'count' in line 2 has no value"),
        (CLEAN.replace("2000", "2.5"), COLUMNS, "holds 2.5, which int64 cannot"),
        ("count,size_cm,count,town\n1,2,3,a\n", COLUMNS, "columns 1 and 3 are each 'count'"),
        ("1,2\n", COLUMNS, "no header"),
        ("1,2\n", [Port("image", dtype="float32", shape=(1, 3, None, None))], "cannot fill 'image'"),
        (pyarrow.table({"a": [[1.0], [2.0, 3.0]], "b": [1, 2]}), MATRIX, "'a' in row 1 is '[1.0]'"),
    ],
)
def test_a_refusal_names_the_cause(read, content, ports, cause):
    with pytest.raises(InputError) as raised:
        read(content, ports)
    assert cause in str(raised.value)


def test_parquet_is_read_by_name(read):
    towns = pyarrow.array(["Köln", "São Paulo"]).dictionary_encode()
    stored = pyarrow.table({"Town": towns, "count": [2000.0, 3.0], "size_cm": [1.5, -0.25 + 1e-12]})
    samples, notes = read(stored, COLUMNS)
    assert samples == BY_COLUMN
    assert "rounded to float32" in notes


def test_parquet_lists_fill_a_matrix_and_the_index_does_not(read):
    stored = pyarrow.table({"embedding": [[0, 1], [2.5, 3]], "key": [7, 8]})
    samples, notes = read(stored.replace_schema_metadata({"pandas": '{"index_columns": ["key"]}'}), MATRIX)
    assert samples == [{"X": [[0, 1], [2.5, 3]]}]
    assert "row labels in 'key'" in notes


def test_a_truncated_parquet_file_is_refused(tmp_path):
    (tmp_path / "rows.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match="truncated or not valid Parquet"):
        tables.read(tmp_path / "rows.parquet", MATRIX, storage.cached_blobs(), [])


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (csv_files, "MAX_BYTES", "1,2\n" * 3),
        (table, "MAX_VALUES", "1,2\n" * 3),
        (table, "MAX_VALUES", pyarrow.table({"a": [[1, 2, 3]]})),
        (file_kinds, "MAX_SAMPLES", "1,2\n" * 3),
    ],
)
def test_a_table_past_a_limit_is_refused(read, monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="the limit of"):
        read(content, [Port("X", dtype="float32", shape=(1, 2))])
