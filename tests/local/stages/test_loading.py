"""COPY INTO a table."""

import bz2
import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from snoweaver.local.copy import records

QUOTED = "FIELD_OPTIONALLY_ENCLOSED_BY = '\"'"
BY_NAME = "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE"


def load(account, content, options="", columns="a VARCHAR, b VARCHAR"):
    account.put("in/file", content)
    account.sql(f"CREATE OR REPLACE TABLE t ({columns})", f"COPY INTO t FROM @data/in {options}")
    return account.rows("SELECT * FROM t")


def refusal(account, content, options="", columns="a VARCHAR, b VARCHAR"):
    account.put("in/file", content)
    account.sql(f"CREATE OR REPLACE TABLE t ({columns})")
    message = account.fails(f"COPY INTO t FROM @data/in {options}")
    assert account.rows("SELECT * FROM t") == []
    return message


@pytest.fixture(params=["whole", "in pieces"])
def any_read_size(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(records, "READ_CHARACTERS", 1)


@pytest.mark.usefixtures("any_read_size")
@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("\ufeffé,b\r\nc,d", "", [("é", "b"), ("c", "d")]),
        (gzip.compress(b"a,b\n"), "", [("a", "b")]),
        (bz2.compress(b"a,b\n"), "", [("a", "b")]),
        (",\\N\n\\\\N,NULL\n", "", [(None, None), (None, "NULL")]),
        ('"a", b \n', "", [('"a"', " b ")]),
        ("a\\,b\\\nc,C:\\dir\\\\\n", "", [("a,b\nc", "C:\\dir\\")]),
        ("a\\,b\n", "ESCAPE_UNENCLOSED_FIELD = NONE", [("a\\", "b")]),
        ('"a,""b""\r\nc",""\r\n,5"\r\n', QUOTED, [('a,"b"\r\nc', ""), (None, '5"')]),
        ('"a\\"b","c\\\\"\n', f"{QUOTED} ESCAPE = '\\\\'", [('a"b', "c\\")]),
        (' " a " ,\tb \n', f"{QUOTED} TRIM_SPACE = TRUE", [(" a ", "b")]),
        ('"",n/a\n', f"{QUOTED} NULL_IF = ('', 'n/a')", [(None, None)]),
        (",\\N\n", "EMPTY_FIELD_AS_NULL = FALSE NULL_IF = ()", [("", "\\N")]),
        ("title\r\nx,y\r\na,b\r\n", "SKIP_HEADER = 2", [("a", "b")]),
        ("\na,b\r\n\r\n", "SKIP_BLANK_LINES = TRUE", [("a", "b")]),
        (
            "a|1||b;;c||d",
            "FIELD_DELIMITER = '||' RECORD_DELIMITER = ';;'",
            [("a|1", "b"), ("c", "d")],
        ),
        ("a,1\tb\n", "FIELD_DELIMITER = '0x09'", [("a,1", "b")]),
        ("a\nb,c,d\n", "ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE", [("a", None), ("b", "c")]),
        ("é,€\n".encode("cp1252"), "ENCODING = 'WINDOWS1252'", [("é", "€")]),
        ("é,b\r\n".encode("utf-16"), "ENCODING = 'UTF-16'", [("é", "b")]),
        (b"\xe9,b\n", "REPLACE_INVALID_CHARACTERS = TRUE", [("\ufffd", "b")]),
        ("", "SKIP_HEADER = 1", []),
    ],
)
def test_csv(account, content, options, rows):
    assert load(account, content, f"FILE_FORMAT = (TYPE = CSV {options})") == rows


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ('a,b\n"c,d",e\n', "", "Number of columns in file (3) does not match"),
        ("a,b\n\nc,d\n", "", "SKIP_BLANK_LINES = TRUE"),
        ('a,b\nc,"d\n', QUOTED, "Matching enclosing character"),
        ('a,b\n"c"x,d\n', QUOTED, "Found character 'x'"),
        ('a,b\n"c\nd",e\n', f"{QUOTED} MULTI_LINE = FALSE", "MULTI_LINE"),
        (b"a,b\n\xe9,d\n", "", "Invalid UTF8 detected at byte 0xE9"),
    ],
)
def test_bad_csv_names_its_file_and_line(account, content, options, cause):
    message = refusal(account, content, f"FILE_FORMAT = (TYPE = CSV {options})")
    assert cause in message
    assert "File 'in/file', line 2" in message


@pytest.mark.parametrize(
    ("column", "text", "value"),
    [
        ("NUMBER(38,2)", "12345678901234567.895", Decimal("12345678901234567.90")),
        ("NUMBER", " -2.5 ", -3),
        ("INT", "1e3", 1000),
        ("FLOAT", "-inf", float("-inf")),
        ("BOOLEAN", "Yes", True),
        ("DATE", "01/02/2024", date(2024, 1, 2)),
        ("DATE", "17-DEC-1980", date(1980, 12, 17)),
        ("TIME", "01:02 PM", time(13, 2)),
        (
            "TIMESTAMP_NTZ",
            "2024-01-02T03:04:05.123456789+02:00",
            datetime(2024, 1, 2, 3, 4, 5, 123456),
        ),
        ("TIMESTAMP_NTZ", "1700000000000", datetime(2023, 11, 14, 22, 13, 20)),
        ("TIMESTAMP_TZ", "2024-01-02 03:04:05 +0200", datetime(2024, 1, 2, 1, 4, 5, tzinfo=UTC)),
        ("BINARY", "00FF5c", b"\x00\xff\\"),
    ],
)
def test_text_becomes_the_columns_type(account, column, text, value):
    assert load(account, text, columns=f"a {column}") == [(value,)]


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("INT", "1_000", "Numeric value '1_000' is not recognized"),
        ("NUMBER(3,1)", "99.96", "out of range"),
        ("DATE", "31/01/2024", "Date '31/01/2024' is not recognized"),
        ("TIMESTAMP_NTZ", "2024-02-30 00:00:00", "is not recognized"),
        ("BOOLEAN", "maybe", "Boolean value 'maybe'"),
        ("VARCHAR NOT NULL", "\\N", "non-nullable"),
        ("VARIANT", "{", "Error parsing JSON"),
    ],
)
def test_text_that_does_not_fit_names_its_column(account, column, text, cause):
    message = refusal(account, text, columns=f"a {column}")
    assert cause in message
    assert 'line 1, column "T"["A":1]' in message


def test_formats_come_from_the_statement_a_name_or_the_stage(account):
    account.sql("CREATE FILE FORMAT european FIELD_DELIMITER = ';' DATE_FORMAT = 'DD.MM.YYYY'")
    expected, columns = [("x", date(2024, 2, 1))], "a VARCHAR, b DATE"
    for option in ("european", "'european'", "(FORMAT_NAME = 'european')"):
        assert load(account, "x;01.02.2024", f"FILE_FORMAT = {option}", columns) == expected
    account.sql("ALTER STAGE data SET FILE_FORMAT = european")
    assert load(account, "x;01.02.2024", "", columns) == expected
    assert load(account, "x,2024-02-01", "FILE_FORMAT = (TYPE = CSV)", columns) == expected


@pytest.mark.usefixtures("any_read_size")
@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ('\ufeff{"a": 1}\r\n\r\n{\n"a": [true, "\\u00e9"]\n}', "", [{"a": 1}, {"a": [True, "é"]}]),
        ("[1, [2]]", "", [[1, [2]]]),
        (
            '[12345678901234567890123, [2], "]"]',
            "STRIP_OUTER_ARRAY = TRUE",
            [12345678901234567890123, [2], "]"],
        ),
        ("[]", "STRIP_OUTER_ARRAY = TRUE", []),
        ('{"a": null, "b": [null]}', "STRIP_NULL_VALUES = TRUE", [{"b": [None]}]),
        ('{"a": 1, "a": 2}', "ALLOW_DUPLICATE = TRUE", [{"a": 2}]),
    ],
)
def test_json(account, content, options, values):
    rows = load(account, content, f"FILE_FORMAT = (TYPE = JSON {options})", "v VARIANT")
    assert [json.loads(text) for (text,) in rows] == values


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": 1}\n{"a": }', "line 2"),
        ('{"a": 1, "a": 2}', "duplicate object attribute"),
        ('[{"a": 1}, {"a": 2}', "incomplete array"),
        ("[" * 100_000, "recursion"),
        ('"\\ud800"', "surrogate"),
        (gzip.compress(b'{"a": 1}\n' * 1000)[:-10], "cannot be decompressed"),
    ],
    ids=range(6),
)
def test_bad_json(account, content, cause):
    options = "FILE_FORMAT = (TYPE = JSON STRIP_OUTER_ARRAY = TRUE)"
    assert cause in refusal(account, content, options, "v VARIANT")


def parquet_file(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "file_format"),
    [
        ("extra,Price,id\nx,12345678901234567.89,1\n", "PARSE_HEADER = TRUE"),
        ('{"extra": "x", "Price": 12345678901234567.89, "id": 1}', "TYPE = JSON"),
        (
            parquet_file(Price=[Decimal("12345678901234567.89")], id=[1], extra=["x"]),
            "TYPE = PARQUET",
        ),
    ],
    ids=["csv", "json", "parquet"],
)
def test_columns_match_by_name(account, content, file_format):
    columns, options = "id INT, price NUMBER(38,2), note VARCHAR", f"FILE_FORMAT = ({file_format})"
    rows = load(account, content, f"{options} {BY_NAME}", columns)
    assert rows == [(1, Decimal("12345678901234567.89"), None)]
    options += " MATCH_BY_COLUMN_NAME = CASE_SENSITIVE"
    rows = load(account, content, options, columns.replace("note", '"extra"'))
    assert rows == [(None, None, "x")]


def test_metadata_joins_columns_matched_by_name(account):
    options = f"FILE_FORMAT = (TYPE = JSON) {BY_NAME} INCLUDE_METADATA = (b = METADATA$FILENAME)"
    assert load(account, '{"a": "x"}', options) == [("x", "in/file")]


def test_a_column_list_leaves_the_rest_to_their_defaults(account):
    account.put("a.csv", "long,1\n")
    account.sql(
        "CREATE TEMPORARY TABLE t (id INT, kind VARCHAR DEFAULT 'new', name VARCHAR(4))",
        *["COPY INTO t (name, id) FROM @data"] * 2,
    )
    assert account.rows("SELECT * FROM t") == [(1, "new", "long")]


def test_a_select_transforms_csv(account):
    account.put("in/a.csv", "x,y\n1,a,extra\n2\n")
    account.sql(
        "CREATE TABLE t (id INT, name VARCHAR, source VARCHAR, line INT)",
        "COPY INTO t FROM (SELECT s.$1::INT * 10, UPPER($2) || '$1', METADATA$FILENAME, "
        "METADATA$FILE_ROW_NUMBER FROM @data/in/ s) FILE_FORMAT = (SKIP_HEADER = 1)",
    )
    assert account.rows("SELECT * FROM t") == [
        (10, "A$1", "in/a.csv", 1),
        (20, None, "in/a.csv", 2),
    ]


def test_a_select_transforms_json(account):
    account.put("a.json", '{"id": 1, "user": {"name": "Ann"}, "day": "2024-01-02"}')
    account.sql(
        "CREATE FILE FORMAT js TYPE = JSON",
        "CREATE TABLE t (id INT, name VARCHAR, day DATE, whole VARIANT)",
        "COPY INTO t FROM (SELECT $1:id, $1:user.name, $1:day::DATE, $1 "
        "FROM @data (FILE_FORMAT => 'js'))",
    )
    assert account.rows("SELECT id, name, day, whole:id::INT FROM t") == [
        (1, "Ann", date(2024, 1, 2), 1)
    ]


def test_a_failing_expression_costs_one_row_and_spares_the_transaction(account):
    account.put("a.csv", "1\n2\nthree\n4\n")
    account.sql("CREATE TABLE t (id INT)", "BEGIN", "INSERT INTO t VALUES (0)")
    [result] = account.sql("COPY INTO t FROM (SELECT $1::INT FROM @data) ON_ERROR = CONTINUE")
    account.sql("COMMIT")
    assert (result["status"], result["first_error_line"]) == ("PARTIALLY_LOADED", 3)
    assert account.rows("SELECT * FROM t") == [(0,), (1,), (2,), (4,)]


@pytest.mark.parametrize(
    ("on_error", "status", "ids"),
    [
        ("CONTINUE", "PARTIALLY_LOADED", [1, 2, 9]),
        ("SKIP_FILE", "LOAD_FAILED", [9]),
        ("SKIP_FILE_2", "LOAD_FAILED", [9]),
        ("SKIP_FILE_3", "PARTIALLY_LOADED", [1, 2, 9]),
        ("'SKIP_FILE_40%'", "LOAD_FAILED", [9]),
        ("'SKIP_FILE_50%'", "PARTIALLY_LOADED", [1, 2, 9]),
    ],
)
def test_on_error_and_purge(account, on_error, status, ids):
    account.put("bad", "1\nx\n2\n3,4\n")
    account.put("good", "9\n")
    account.sql("CREATE TABLE t (id INT)")
    bad, good = account.rows(f"COPY INTO t FROM @data ON_ERROR = {on_error} PURGE = TRUE")
    assert bad[:4] == ("data/bad", status, 4, len(ids) - 1)
    assert bad[5:8] == (2, "Numeric value 'x' is not recognized", 2)
    assert good[:4] == ("data/good", "LOADED", 1, 1)
    assert account.rows("SELECT id FROM t") == [(id_,) for id_ in ids]
    assert account.paths() == (["bad"] if status == "LOAD_FAILED" else [])


@pytest.mark.usefixtures("any_read_size")
def test_json_lines_carry_on_after_a_broken_one(account):
    options = "FILE_FORMAT = (TYPE = JSON) ON_ERROR = CONTINUE"
    rows = load(account, '{"a":1}\n{"a":\n{"a":3}\n{"a" 4}\n{"a":5}', options, "v VARIANT")
    assert [json.loads(text)["a"] for (text,) in rows] == [1, 3, 5]


class TestLoadMetadata:
    @pytest.fixture(autouse=True)
    def loaded_once(self, account):
        account.put("in/a.csv", "1\n")
        account.sql("CREATE TABLE t (id INT)", "COPY INTO t FROM @data")

    def test_a_file_loads_once_unless_forced_or_changed(self, account):
        nothing = [("Copy executed with 0 files processed.",)]
        assert account.rows("COPY INTO t FROM @data/in/") == nothing
        assert account.sql("COPY INTO t FROM @data/in/ FILES = ('a.csv')")[0][1] == "LOAD_SKIPPED"
        account.sql("COPY INTO t FROM @data FORCE = TRUE")
        account.put("in/a.csv", "2\n")
        account.sql("COPY INTO t FROM @data", "COPY INTO t FROM @data")
        assert account.rows("SELECT * FROM t") == [(1,), (1,), (2,)]

    @pytest.mark.parametrize(
        ("statements", "loads_again"),
        [
            (["TRUNCATE TABLE t"], True),
            (["CREATE OR REPLACE TABLE t (id INT)"], True),
            (["CREATE OR REPLACE TABLE t AS SELECT * FROM t"], True),
            (["DROP TABLE t", "CREATE TABLE t (id INT)"], True),
            (["ALTER TABLE t RENAME TO u", "CREATE TABLE t (id INT)"], True),
            (["ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME TO t"], False),
            (["DELETE FROM t"], False),
            (["CREATE TABLE IF NOT EXISTS t (id INT)"], False),
            (["BEGIN", "TRUNCATE TABLE t", "ROLLBACK"], False),
        ],
    )
    def test_it_belongs_to_the_table(self, account, statements, loads_again):
        account.sql(*statements)
        assert (account.sql("COPY INTO t FROM @data")[0]["status"] == "LOADED") == loads_again

    def test_loads_that_overlap_take_a_file_once(self, account):
        def load(_):
            with account.engine.session(schema=account.schema) as session:
                return session.sql("COPY INTO t FROM @data").collect()[0]["status"]

        account.put("in/b.csv", "2\n" * 2000)
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(load, range(4))).count("LOADED") == 1
        assert account.rows("SELECT COUNT(*) FROM t") == [(2001,)]

    def test_a_load_feeds_a_stream_and_an_unload_consumes_it(self, account):
        account.put("in/b.csv", "2\n")
        account.sql("CREATE STREAM fresh ON TABLE t", "COPY INTO t FROM @data")
        assert account.rows("SELECT id FROM fresh") == [(2,)]
        account.sql("COPY INTO @data/out/ FROM (SELECT id FROM fresh)")
        assert gzip.decompress(account.read("out/data_0_0_0.csv.gz")) == b"2\n"
        assert account.rows("SELECT id FROM fresh") == []

    def test_a_rollback_undoes_the_rows_the_metadata_and_the_purge(self, account):
        account.put("in/b.csv", "2\n")
        account.sql("BEGIN", "COPY INTO t FROM @data PURGE = TRUE", "ROLLBACK")
        assert account.rows("SELECT * FROM t") == [(1,)]
        account.sql("COPY INTO t FROM @data PURGE = TRUE")
        assert account.rows("SELECT * FROM t") == [(1,), (2,)]
        assert account.paths() == ["in/a.csv"]

    def test_one_bad_file_loads_none_and_leaves_the_transaction_open(self, account):
        account.put("in/b.csv", "2\n")
        account.put("in/c.csv", "x\n")
        account.sql("BEGIN", "INSERT INTO t VALUES (5)")
        assert "in/c.csv" in account.fails("COPY INTO t FROM @data")
        account.sql("COMMIT", "COPY INTO t FROM @data PATTERN = '.*b[.]csv'")
        assert account.rows("SELECT * FROM t") == [(1,), (5,), (2,)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("COPY INTO missing FROM @data", "does not exist"),
        ("COPY INTO t (c) FROM @data", "invalid identifier 'C'"),
        ("COPY INTO t FROM @data FILES = ('none')", "was not found"),
        ("COPY INTO t FROM @data ON_ERROR = SOMETIMES", "invalid value"),
        ("COPY INTO t FROM @data SKIP_HEADER = 1", "invalid parameter 'SKIP_HEADER'"),
        ("COPY INTO t FROM @data VALIDATION_MODE = RETURN_ERRORS", "does not support"),
        ("COPY INTO t FROM @data FILE_FORMAT = (TYPE = JSON)", "one and only one column"),
        (f"COPY INTO t FROM @data {BY_NAME}", "PARSE_HEADER"),
        ("COPY INTO t FROM (SELECT $1 FROM @data)", "expecting 2 but got 1"),
        ("COPY INTO t FROM (SELECT $1, $2 FROM @data WHERE $1 > 0)", "simple SELECT"),
        ("COPY INTO t FROM (SELECT MAX($1), MIN($2) FROM @data)", "simple SELECT"),
        ("COPY INTO t FROM 's3://bucket/a'", "does not support cloud storage"),
    ],
)
def test_refusals_name_their_cause(account, statement, cause):
    account.sql("CREATE TABLE t (a INT, b INT)")
    assert cause in account.fails(statement)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a, b\n1,2", "TRIM_SPACE"), ('"a","b"\n1,2', "ENCLOSED_BY"), ("Sales,\na,b", "No name")],
)
def test_a_misread_header_is_named_instead_of_loading_nulls(account, content, cause):
    assert cause in refusal(account, content, f"FILE_FORMAT = (PARSE_HEADER = TRUE) {BY_NAME}")


def test_text_must_fit_its_column(account):
    columns = "a VARCHAR(3), b CHAR"
    assert load(account, "éée,x", columns=columns) == [("éée", "x")]
    assert "length limit (3) exceeded by string 'four'" in refusal(account, "four,x", "", columns)
    for option in ("TRUNCATECOLUMNS = TRUE", "ENFORCE_LENGTH = FALSE"):
        assert load(account, "four,xy", option, columns) == [("fou", "x")]


def test_lengths_follow_a_table_through_changes(account):
    account.put("in/file", "abcdef,abcdef,abcdef,abcdef")
    account.sql(
        "CREATE TABLE model (a VARCHAR(1), b STRING(2), c TEXT(1))",
        "CREATE TABLE t LIKE model",
        "ALTER TABLE t ALTER COLUMN a SET DATA TYPE VARCHAR(4)",
        "ALTER TABLE t RENAME COLUMN b TO renamed",
        "ALTER TABLE t DROP COLUMN c",
        "ALTER TABLE t ADD COLUMN c VARCHAR",
        "ALTER TABLE t ADD COLUMN d VARCHAR(3)",
        "ALTER TABLE t RENAME TO u",
        "COPY INTO u FROM @data/in TRUNCATECOLUMNS = TRUE",
    )
    assert account.rows("SELECT * FROM u") == [("abcd", "ab", "abcdef", "abc")]


@pytest.mark.parametrize(
    "source", ["@data", "@data FILE_FORMAT = (TYPE = JSON)", "(SELECT PARSE_JSON($1) FROM @data)"]
)
@pytest.mark.parametrize("text", ['{"b":{"d":1,"c":[1.50,2E-3]},"a":"1.0"}', "1e2", "1.0", "0.5"])
def test_a_loaded_variant_is_the_one_that_parse_json_gives(account, source, text):
    account.put("a", text)
    account.sql(
        "ALTER STAGE data SET FILE_FORMAT = (FIELD_DELIMITER = '|')",
        "CREATE TABLE t (v VARIANT)",
        f"COPY INTO t FROM {source}",
    )
    query = f"SELECT v = PARSE_JSON('{text}'), TYPEOF(v), TO_JSON(v) FROM "
    parsed = account.rows(f"{query} (SELECT PARSE_JSON('{text}') AS v)")
    assert account.rows(f"{query} t") == parsed


def test_a_loaded_variant_keeps_a_parquet_double(account):
    content = parquet_file(a=[1.0], b=[Decimal("0.25")])
    load(account, content, "FILE_FORMAT = (TYPE = PARQUET)", "v VARIANT")
    types = account.rows("SELECT TYPEOF(v:a), v:a::FLOAT, TYPEOF(v:b) FROM t")
    assert types == [("DOUBLE", 1.0, "DECIMAL")]


def test_a_loaded_variant_is_not_rounded(account):
    options = "FILE_FORMAT = (TYPE = JSON)"
    cause = refusal(account, '{"a": 0.12345678901234567890123}', options, "v VARIANT")
    assert "a fraction of more than 17 digits" in cause
