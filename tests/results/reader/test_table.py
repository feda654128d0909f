import contextlib
import csv
import gzip
import io
import json
import random

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markethall.results.errors import InputError
from markethall.results.reader import Field, read_table

FIELDS = [
    Field("task", aliases=("task_id", "instance_id"), key=True),
    Field("p", "probability", aliases=("p_success",)),
    Field("tokens", "integer", minimum=0),
    Field("cost", "money"),
    Field("passed", "boolean"),
]
ROWS = [
    {"task": "café-1", "p": 0.85, "tokens": 1200, "cost": 0.26, "passed": True},
    {"task": "b-2", "p": 0.07, "tokens": 35, "cost": 1234.5, "passed": False},
]
HEAD = "task,p,tokens,cost,passed\n"
PLAIN = HEAD + "café-1,0.85,1200,0.26,1\nb-2,0.07,35,1234.5,0\n"
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
PATCH_FIELDS = [Field("task", key=True), Field("patch", "verbatim", blank_ok=True, default="")]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def parquet(table):
    pyarrow.parquet.write_table(table, data := io.BytesIO())
    return data.getvalue()


def delimited(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FORMS = {
    "plain": PLAIN,
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac line ends": PLAIN.replace("\n", "\r"),
    "no final newline": PLAIN.rstrip(),
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": PLAIN.encode("utf-16-be"),
    "windows-1252": PLAIN.encode("cp1252"),
    "decomposed accent": PLAIN.replace("é", "e\u0301"),
    "gzip": gzip.compress(PLAIN.encode()),
    "german": "sep=;\ntask;p;tokens;cost;passed\ncafé-1;0,85;1.200;0,26 $;WAHR\nb-2;7 %;35;1.234,50;FALSCH\n",
    "typed": HEAD + 'café-1,85%,"1,200",$0.26,yes\nb-2,7%,35,"$1,234.50",FAIL\n',
    "padded": "Task ID, P Success, Tokens, Cost ($), PASSED\n"
    'café-1 , .85, "1,200", 0.26, pass\nb-2, 7e-2, 35, 1234.5, no',
    "title and blanks": "Results by task, March\n\n" + PLAIN.replace("\n", ",,\n,,,,\n"),
    "joined files": HEAD + "café-1,0.85,1200,0.26,1\n\ufeff" + HEAD + "b-2,0.07,35,1234.5,0\n",
    "fenced": f"```csv\n{PLAIN}```",
    "json lines": LINES,
    "json lines with comments": f"# results\n```json\n{LINES}\n```\n",
    "json list": json.dumps(ROWS, indent=2),
    "json wrapped": json.dumps({"version": 1, "rows": ROWS}),
    "json by name": json.dumps({row["task"]: {k: v for k, v in row.items() if k != "task"} for row in ROWS}),
    "json columns": json.dumps(COLUMNS),
    "json from pandas": json.dumps({name: dict(enumerate(column)) for name, column in COLUMNS.items()}),
    "xlsx": workbook([["Read me"]], [["Results"], [], *GRID]),
    "parquet": parquet(pyarrow.table(COLUMNS | {"p": pyarrow.array(COLUMNS["p"], pyarrow.float32())})),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reader") / "file"

    def read(content, fields=FIELDS):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, fields)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_rows(read, form):
    assert [row.values for row in read(FORMS[form])] == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "a,85,1,1,1\n", "row 2: p '85' is not a probability"),
        (HEAD + "a,0.5,-1,1,1\n", "row 2: tokens '-1' is below the minimum of 0"),
        (HEAD + "a,0.5,1.5,1,1\n", "row 2: tokens '1.5' is not a whole number"),
        (HEAD + "a,0.5,1,€3,1\n", "row 2: cost '€3' is not in dollars"),
        (HEAD + "a,0.5,1,3%,1\n", "row 2: cost '3%' is a percentage"),
        (HEAD + "a,0.5,1,1e999,1\n", "row 2: cost '1e999' is too large"),
        (HEAD + "\na,0.5,1,1,maybe\n", "row 3: passed 'maybe' is neither yes nor no"),
        (HEAD + "a,,1,1,1\n", "row 2: p is blank"),
        (HEAD + "a,0.5,1,200,1,1\n", "row 2: 6 cells under 5 headers"),
        (HEAD + 'a,0.5,1,1,1\n"b,0.5,1,1,1\nc,0.5,1,1,1\n', "row 3: a quotation mark is not closed"),
        (HEAD + "a,0.5,1,1,1\nb,0.5,1,0.2", "row 3: the file ends in the middle"),
        (PLAIN + "b-2,0.5,1,1,1\n", "row 4: a duplicate of row 3"),
        ("task;p;tokens;cost;passed\na;1;1;1,200;1\n", "row 2: cost '1,200' could mean 1.2 or 1200"),
        ("task,p,tokens,cost,cost,passed\na,1,1,1,2,1\n", "row 2: the columns 'cost' and 'cost' both give"),
        (PLAIN.replace("tokens", "tokns"), "no column named 'tokens'; rename 'tokns'"),
        (HEAD, "no rows"),
        (LINES + '{"task": "c", "p": 0.', "row 3: not valid JSON"),
        (LINES + "# " + LINES, "row 3: not valid JSON"),
        (LINES + "7\n", "row 3: not a JSON object"),
        (LINES.replace('"p": 0.07', '"p": true'), "row 2: p True is not a number"),
        ('{"a": {"p": 1}, "a": {"p": 0}}', "'a' appears twice"),
        ("[" * 100_000, "not usable JSON"),
        (PLAIN.encode("cp1252") + b"\x81,1,1,1,1\n\n\0", "not a text file"),
        (workbook(GRID, GRID), "both hold such a table"),
        (workbook([GRID[0], ["a", "=1/2", 1, 1, 1]]), "row 2: p is a formula with no saved result"),
        (b"PAR1 cut short", "not a readable Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_what_is_doubtful_is_refused_with_its_row_and_cause(read, content, message):
    with pytest.raises(InputError, match="file") as error:
        read(content)
    assert message in str(error.value)


def test_a_row_knows_its_place_and_keeps_other_columns(read):
    (row,) = read(
        "Title\n\ntask,note\na,hello\n", [Field("task"), Field("size", "integer", required=False, default=3)]
    )
    assert (row.number, row["size"], row.extra) == (4, 3, {"note": "hello"})
    assert str(row.error("too small")).endswith("file, row 4: too small")


def test_lists_are_read_as_such_or_as_json_text(read):
    rows = read('{"tests": ["a"]}\n{"tests": "[\\"b\\"]"}\n', [Field("tests", "json")])
    assert [row["tests"] for row in rows] == [["a"], ["b"]]


@given(st.text(st.sampled_from(' \t\r\n",;+-é\\\ufeff\u2028a0'), max_size=30), st.sampled_from(",;\t"))
@settings(max_examples=60)
def test_a_patch_survives_character_for_character(read, patch, delimiter):
    record = {"task": "a", "patch": patch}
    as_csv = delimited([record, record.values()], delimiter=delimiter)
    for content in (
        as_csv,
        json.dumps(record, ensure_ascii=False),
        parquet(pyarrow.Table.from_pylist([record])),
    ):
        assert [row["patch"] for row in read(content, PATCH_FIELDS)] == [patch]


@given(
    st.lists(
        st.tuples(st.integers(0, 1000), st.integers(0, 10**8), st.integers(0, 10**9)), min_size=1, max_size=5
    ),
    st.sampled_from([".,", ",.", ", ", ".'"]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
@settings(max_examples=80)
def test_numbers_in_any_locale_keep_their_value(read, numbers, marks, delimiter, encoding):
    local = str.maketrans(".,", marks)
    lines = [
        [
            f"é{i}",
            *(text.translate(local) for text in (f"{p / 10}%", f"{tokens:,}", f"${cents / 100:,.2f}")),
            "yes",
        ]
        for i, (p, tokens, cents) in enumerate(numbers)
    ]
    rows = read(delimited([GRID[0], *lines], delimiter=delimiter).encode(encoding))
    assert [(row["p"], row["tokens"], row["cost"]) for row in rows] == [
        (p / 1000, n, c / 100) for p, n, c in numbers
    ]


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, form):
    chance = random.Random(form)
    original = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    for _ in range(100):
        data = bytearray(original)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            junk = chance.choice(
                [chance.randbytes(1), b'"', b",", b"\n", b"\r", b"{", b"[", b"e99", b"\0", b""]
            )
            data[at : at + chance.randint(0, 2)] = junk
        with contextlib.suppress(InputError):
            assert all(0 <= row["p"] <= 1 and row["tokens"] >= 0 for row in read(bytes(data)))


@pytest.mark.parametrize("sign", ["\u20ac", "\xa3", "\xa2", "\u20b9"])
def test_a_header_in_another_currency_is_refused(tmp_path, sign):
    (tmp_path / "dollars.csv").write_text(PLAIN.replace("cost", "Cost ($)"))
    assert [row.values for row in read_table(tmp_path / "dollars.csv", FIELDS)] == ROWS
    (tmp_path / "other.csv").write_text(PLAIN.replace("cost", f"Cost ({sign})"))
    with pytest.raises(InputError, match="is not in dollars"):
        read_table(tmp_path / "other.csv", FIELDS)
