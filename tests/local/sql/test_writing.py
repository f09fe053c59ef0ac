"""What a table keeps of the values written to it, and what a copy keeps of a table."""

import pytest

LATE = "2024-03-10T23:30:00-08:00"
NO_OFFSET = "does not support the date or clock time of a TIMESTAMP_TZ"


@pytest.mark.parametrize(
    "write",
    [
        "INSERT INTO t (at) VALUES ('{}')",
        "INSERT INTO t (at) SELECT PARSE_JSON('[\"{}\"]')[0]",
        "UPDATE t SET at = TO_TIMESTAMP_TZ(TRIM('{}'))",
        "MERGE INTO t USING (SELECT TRIM('{}')::TIMESTAMP_TZ AS at) s ON FALSE "
        "WHEN NOT MATCHED THEN INSERT (at) VALUES (s.at)",
        "CREATE OR REPLACE TABLE t AS SELECT TRIM('{}')::TIMESTAMP_TZ AS at",
    ],
)
def test_the_date_of_a_stored_time_is_refused_only_once_an_offset_is_lost(db, write):
    db("CREATE TABLE t (at TIMESTAMP_TZ)")
    db("INSERT INTO t VALUES ('2024-01-01')")
    db(write.format("2024-03-10T23:30:00Z"))
    assert db.one("SELECT MAX(at)::DATE::STRING FROM t") == "2024-03-10"
    db(write.format(LATE))
    assert NO_OFFSET in db.refusal("SELECT at::DATE FROM t")
    assert db.one("SELECT HOUR(CONVERT_TIMEZONE('UTC', MAX(at))) FROM t") == 7


def test_a_lost_offset_is_followed_through_copy_streams_and_other_tables(db, tmp_path):
    (tmp_path / "rows.csv").write_text(f"{LATE},{LATE}\n")
    db("CREATE TABLE t (at TIMESTAMP_TZ, here TIMESTAMP_LTZ)")
    db("CREATE STREAM changes ON TABLE t")
    db("CREATE STAGE files")
    db.session.file.put(str(tmp_path / "rows.csv"), "@files")
    db("COPY INTO t FROM @files")
    db("CREATE TABLE copied AS SELECT * FROM t")
    for source in ("t", "changes", "copied"):
        assert NO_OFFSET in db.refusal(f"SELECT DATE_TRUNC(day, at) FROM {source}")
        assert db.one(f"SELECT DAY(here) FROM {source}") == 11


def test_a_view_that_reads_offsets_keeps_them(db):
    db(f"CREATE VIEW v AS SELECT TRIM('{LATE}')::TIMESTAMP_TZ AS at")
    assert db.one("SELECT at > '2024-03-11' FROM v") is True
    assert str(db.one("SELECT at FROM v")) == "2024-03-10 23:30:00-08:00"
    assert db.one("SELECT DAY(at) FROM v") == 10


@pytest.mark.parametrize("kind", ["TIMESTAMP_NTZ", "TIMESTAMP_LTZ"])
def test_a_timestamp_tz_enters_another_kind_of_timestamp_only_by_a_cast(db, kind):
    db(f"CREATE TABLE t (at {kind}, zoned TIMESTAMP_TZ)")
    db("INSERT INTO t SELECT CURRENT_TIMESTAMP(), CURRENT_TIMESTAMP()")
    for write in (
        "UPDATE t SET at = zoned{}",
        "INSERT INTO t (at) SELECT zoned{} FROM t",
        "INSERT INTO t (at) SELECT CONVERT_TIMEZONE('UTC', CURRENT_TIMESTAMP()){}",
        f"INSERT INTO t (at) VALUES ('{LATE}'::TIMESTAMP_TZ{{}})",
        "MERGE INTO t USING t s ON FALSE WHEN NOT MATCHED THEN INSERT (at) VALUES (s.zoned{})",
    ):
        assert f"expecting {kind} but got TIMESTAMP_TZ" in db.refusal(write.format(""))
        db(write.format(f"::{kind}"))


def test_a_time_moved_to_another_zone_is_not_stored_as_the_wrong_instant(db):
    db("CREATE TABLE t (at TIMESTAMP_TZ)")
    db(f"INSERT INTO t SELECT CONVERT_TIMEZONE('Asia/Tokyo', '{LATE}')")
    assert db.one(f"SELECT at = '{LATE}' FROM t") is True
    assert NO_OFFSET in db.refusal("SELECT at::VARCHAR FROM t")


@pytest.mark.parametrize(
    "write",
    [
        "INSERT INTO t VALUES ('abcd')",
        "INSERT INTO t SELECT PARSE_JSON('1234')",
        "UPDATE t SET code = code || 'd'",
        "MERGE INTO t USING (SELECT 'abcd' AS c) s ON TRUE WHEN MATCHED THEN UPDATE SET code = c",
    ],
)
def test_text_that_is_too_long_for_its_column_is_refused(db, write):
    db("CREATE TABLE t (code VARCHAR(3))")
    db("INSERT INTO t VALUES ('abc')")
    assert "too long" in db.refusal(write)
    assert db("SELECT * FROM t") == [("abc",)]


def test_a_write_converts_as_a_cast_does(db):
    db("CREATE TABLE t (d DATE, at TIMESTAMP, ok BOOLEAN, shown STRING)")
    db("INSERT INTO t SELECT '03/10/2024', PARSE_JSON('1700000000'), 'on', 2::FLOAT")
    row = db("SELECT * FROM t")[0]
    assert list(map(str, row)) == ["2024-03-10", "2023-11-14 22:13:20", "True", "2"]


@pytest.mark.parametrize("how", ["LIKE", "CLONE"])
def test_a_copy_of_a_table_keeps_its_defaults_and_not_nulls(db, how):
    db("CREATE TABLE t (id INT NOT NULL, state STRING DEFAULT 'new')")
    db(f"CREATE TABLE copied {how} t")
    db("INSERT INTO copied (id) VALUES (1)")
    assert db("SELECT * FROM copied") == [(1, "new")]
    assert "NULL" in db.refusal("INSERT INTO copied (id) VALUES (NULL)")


def test_a_table_made_from_constants_takes_larger_values(db):
    db("CREATE TABLE t AS SELECT 1 AS id, NULL AS note")
    db("INSERT INTO t VALUES (5000000000, 'x')")
    assert db("SELECT MAX(id), MAX(note) FROM t") == [(5000000000, "x")]


def test_swapped_tables_exchange_their_rows_and_limits(db):
    db("CREATE TABLE live (code VARCHAR(1))")
    db("CREATE TABLE staged AS SELECT 'new' AS code")
    db("ALTER TABLE live SWAP WITH staged")
    db("INSERT INTO live VALUES ('newer')")
    assert db.one("SELECT COUNT(*) FROM live") == 2
    assert "too long" in db.refusal("INSERT INTO staged VALUES ('ab')")


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_offsets_are_noticed_in_a_transaction_and_after_it(db, end):
    db("CREATE TABLE t (at TIMESTAMP_TZ)")
    insert = f"INSERT INTO t SELECT TRIM('{LATE}')"
    for statement in ("BEGIN", "INSERT INTO t SELECT CURRENT_TIMESTAMP()", insert, end, insert):
        db(statement)
    assert NO_OFFSET in db.refusal("SELECT at::DATE FROM t")


def test_an_integer_column_holds_38_digits(db):
    longest = 10**38 - 1
    db("CREATE TABLE t (n NUMBER(38,0), i INT)")
    db("INSERT INTO t SELECT PARSE_JSON(?), ?", str(longest), 10**20)
    assert db("SELECT n, n - i FROM t") == [(longest, longest - 10**20)]


def test_merge_all_by_name_pairs_the_columns_whatever_their_order(db):
    db("CREATE TABLE t AS SELECT 1 AS id, 'old' AS note")
    merge = """MERGE INTO t USING (SELECT 'new' AS note, $1 AS id {} FROM VALUES (1), (2)) s
        ON t.id = s.id WHEN MATCHED THEN UPDATE ALL BY NAME
        WHEN NOT MATCHED THEN INSERT ALL BY NAME"""
    assert "only one has EXTRA" in db.refusal(merge.format(", 0 AS extra"))
    assert db(merge.format("")) == [(1, 1)]
    assert db("SELECT * FROM t ORDER BY id") == [(1, "new"), (2, "new")]


def test_merge_cannot_both_update_and_delete_a_row(db):
    db("CREATE TABLE t AS SELECT 1 AS id")
    assert "Duplicate row" in db.refusal(
        "MERGE INTO t USING (SELECT $1 AS n FROM VALUES (1), (2)) s ON TRUE "
        "WHEN MATCHED AND n = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET id = n"
    )


def test_a_stored_variant_keeps_its_types_and_a_handler_gets_plain_values(db):
    db("CREATE TABLE t AS SELECT ['2024-01-02'::DATE, 1.5::FLOAT, NULL] AS v")
    assert db("SELECT TYPEOF(v[0]), TYPEOF(v[1]), TYPEOF(v[2]) FROM t") == [
        ("DATE", "DOUBLE", None)
    ]
    db.function("shown(v ARRAY, s VARCHAR) RETURNS VARCHAR", "def run(v, s): return f'{v} {s}'")
    assert db.one("SELECT shown(v, 2::FLOAT) FROM t") == "['2024-01-02', 1.5, None] 2"


def test_an_update_counts_a_row_once_however_often_it_is_joined(db):
    db("CREATE TABLE t AS SELECT $1 AS id, 0 AS n FROM VALUES (1), (2), (3)")
    joined = "(SELECT $1 AS id, 7 AS n FROM VALUES (1), (1), (1), (2)) s"
    assert db(f"UPDATE t SET n = s.n FROM {joined} WHERE t.id = s.id") == [(2, 1)]
    assert db("SELECT n FROM t ORDER BY id") == [(7,), (7,), (0,)]


def test_a_column_converts_to_its_declared_type(db):
    db("CREATE TABLE t (at TIMESTAMP_NTZ(0), o OBJECT, a ARRAY)")
    db("INSERT INTO t SELECT '2024-01-01 10:00:00.9', {}, PARSE_JSON('1')")
    assert db("SELECT at::VARCHAR, o, a FROM t") == [("2024-01-01 10:00:00.000", "{}", "[1]")]
    listed = "FROM information_schema.columns WHERE table_schema = CURRENT_SCHEMA()"
    types = db.column(f"SELECT data_type {listed} ORDER BY ordinal_position", "DATA_TYPE")
    assert types == ["TIMESTAMP_NTZ", "OBJECT", "ARRAY"]
    assert "to OBJECT" in db.refusal("UPDATE t SET o = PARSE_JSON('[1]')")


def test_a_column_can_only_be_widened(db):
    db("CREATE TABLE t (s VARCHAR(5), n NUMBER(5, 2), x INT, y INT)")
    db("ALTER TABLE t ALTER COLUMN s SET DATA TYPE VARCHAR(9)")
    db("ALTER TABLE t ALTER COLUMN n SET DATA TYPE NUMBER(9, 2)")
    for change in ("s TYPE VARCHAR(8)", "n TYPE NUMBER(9, 3)", "x TYPE VARCHAR"):
        assert "cannot change column" in db.refusal(f"ALTER TABLE t ALTER COLUMN {change}")
    db("ALTER TABLE t DROP COLUMN x, y")
    db("ALTER TABLE t ALTER COLUMN s SET NOT NULL")
    assert "NOT NULL column S" in db.refusal("INSERT INTO t (n) VALUES (1)")
    assert db.column("DESC TABLE t", "type") == ["VARCHAR(9)", "NUMBER(9,2)"]


def test_binds_and_variables_have_the_types_of_their_values(db):
    db("SET (parts, day) = (3, '2024-01-31')")
    assert db("SELECT (2 / $parts)::VARCHAR, DATEADD(day, ?, $day)::DATE::VARCHAR", 1) == [
        ("0.666667", "2024-02-01")
    ]
    # The second run finds the statement already parsed.
    assert [db.one("SELECT (? / 4)::VARCHAR", n) for n in (1, 1.0)] == ["0.250000", "0.25"]


def test_a_sequence_takes_snowflakes_options(db):
    db("CREATE SEQUENCE ids START = 5 INCREMENT = 2 ORDER COMMENT = 'odd'")
    assert [db.one("SELECT ids.NEXTVAL") for _ in range(2)] == [5, 7]


def test_a_sequence_is_read_from_the_schema_that_names_it(db):
    home = db.one("SELECT CURRENT_SCHEMA()")
    db("CREATE SEQUENCE q")
    db("CREATE VIEW v AS SELECT q.NEXTVAL AS n")
    db(f'CREATE SCHEMA "{home} b"')
    db("CREATE SEQUENCE q START 100")
    db(f"CREATE TABLE t (k INT DEFAULT {home}.q.NEXTVAL, n INT DEFAULT q.NEXTVAL, s VARCHAR)")
    assert db(f"SELECT snoweaver.{home}.q.NEXTVAL, q.NEXTVAL") == [(1, 100)]
    assert db.one(f"SELECT n FROM {home}.v") == 2
    db("INSERT INTO t (s) VALUES ('a')")
    assert db("SELECT k, n FROM t") == [(3, 101)]


MERGE = "MERGE INTO t USING (SELECT 1 AS k) s ON t.k = s.k"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("CREATE TABLE u AS SELECT 1 AS k, 2 AS k", "duplicate column name 'K'"),
        ("INSERT INTO t (k) VALUES (1, 2)", "expecting 1 but got 2"),
        ("CREATE TABLE u AS SELECT k + 1 FROM t", "Missing column specification"),
        ('CREATE OR REPLACE TABLE "t" (k INT)', "differs only in case"),
        ("CREATE TABLE u (k INT WITH TAG (owner = 'ann'))", "does not support tags"),
        ("CREATE TABLE u (doc JSON)", "Unsupported data type"),
        ("ALTER TABLE t ADD COLUMN d DATE DEFAULT CURRENT_DATE()", "takes a constant"),
        ("ALTER TABLE t ALTER COLUMN k SET DEFAULT 1", "Alter Column Set Default"),
        (f"{MERGE} WHEN NOT MATCHED BY SOURCE THEN DELETE", "unexpected 'BY SOURCE'"),
        (f"{MERGE} WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE", "Unreachable merge case"),
        (f"{MERGE} WHEN MATCHED THEN UPDATE SET k = DEFAULT", "does not support DEFAULT"),
        ("DELETE FROM t RETURNING k", "unexpected 'RETURNING'"),
        ("ALTER TABLE t DROP PRIMARY KEY", "does not support ALTER TABLE ... DROP PRIMARY KEY."),
        ("CREATE OR ALTER TABLE t (k INT)", "does not support CREATE OR ALTER TABLE."),
        ("CREATE MATERIALIZED VIEW v AS SELECT 1", "does not support CREATE MATERIALIZED VIEW."),
        ("CREATE VIEW v WITH TAG (owner = 'ann') AS SELECT 1", "expected AS. If Snowflake accepts"),
        ("SELECT clustering_key FROM information_schema.tables", "'. If Snowflake accepts"),
        ("GRANT SELECT ON TABLE t TO SHARE partners", "does not support grants TO SHARE"),
        ("COMMENT ON COLUMN t.k IS 'key'", "does not support COMMENT ON COLUMN."),
    ],
)
def test_a_refused_statement_is_named(db, statement, cause):
    db("CREATE TABLE t (k INT)")
    assert cause in db.refusal(statement)


def test_adding_a_column_that_exists_leaves_it_as_it_is(db):
    db("CREATE TABLE t (s VARCHAR)")
    db("ALTER TABLE t ADD COLUMN IF NOT EXISTS s VARCHAR(1) COMMENT 'short'")
    db("INSERT INTO t VALUES ('long')")
    assert db.column("DESCRIBE TABLE t", "comment") == [None]


@pytest.mark.parametrize(
    "definition",
    [
        'AS SELECT 1 AS "a", 2 AS a',
        'AS SELECT * FROM (SELECT 1 AS "a", 2 AS a)',
        '("a" INT, a INT)',
    ],
)
def test_columns_whose_names_differ_only_in_case_are_refused(db, definition):
    assert "does not support two columns" in db.refusal(f"CREATE TABLE t {definition}")
    db('CREATE TABLE t AS SELECT 1 AS "é", 2 AS "É"')
    assert db.column("DESCRIBE TABLE t", "name") == ["é", "É"]


def test_a_column_named_like_a_keyword_is_converted_as_any_other(db):
    db('CREATE TABLE t ("NULL" FLOAT, "default" FLOAT, a INT, b INT, c INT DEFAULT 9)')
    db("INSERT INTO t VALUES (2.5, 4.5, NULL, DEFAULT, 0)")
    db('UPDATE t SET a = "NULL", b = "default", c = DEFAULT')
    assert db("SELECT a, b, c FROM t") == [(3, 5, 9)]


@pytest.mark.parametrize("column", ["rowid", '"rowid"'])
@pytest.mark.parametrize(
    "write",
    [
        "UPDATE t SET k = 9 FROM (SELECT 1 AS k) s WHERE t.k = s.k",
        "MERGE INTO t USING (SELECT 1 AS k) s ON t.k = s.k WHEN MATCHED THEN DELETE",
    ],
)
def test_a_column_named_rowid_does_not_change_the_wrong_rows(db, column, write):
    db(f"CREATE TABLE t ({column} INT, k INT)")
    db("INSERT INTO t VALUES (7, 1), (7, 2)")
    assert "does not support this statement on a table with" in db.refusal(write)
    db("UPDATE t SET k = 3 WHERE k = 1")
    assert db("SELECT k FROM t ORDER BY k") == [(2,), (3,)]


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER VIEW v RENAME TO t",
        "ALTER VIEW v RENAME TO s",
        "CREATE OR REPLACE VIEW s AS SELECT 1 AS k",
        "ALTER TABLE t RENAME TO v",
    ],
)
def test_a_view_shares_no_name_with_a_table_or_stream(db, statement):
    db("CREATE TABLE t (k INT)")
    db("CREATE STREAM s ON TABLE t")
    db("CREATE VIEW v AS SELECT 1 AS k")
    assert "already exists" in db.refusal(statement)


@pytest.mark.parametrize("statement", ["COMMENT ON VIEW v IS 'a'", "ALTER VIEW v RENAME TO w"])
def test_words_after_a_statement_are_refused(db, statement):
    db("CREATE VIEW v AS SELECT 1 AS k")
    assert "unexpected 'extra'" in db.refusal(f"{statement} extra")
    assert db.column("SHOW VIEWS LIKE 'v'", "comment") == [""]


@pytest.mark.parametrize("comment", ["1.5", "('a', 'b')", "TRUE"])
@pytest.mark.parametrize("statement", ["ALTER STAGE s SET", "CREATE STAGE s2", "CREATE ROLE r"])
def test_a_comment_must_be_a_string(db, statement, comment):
    db("CREATE STAGE s")
    assert "'COMMENT': use a string" in db.refusal(f"{statement} COMMENT = {comment}")


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ('ADD COLUMN IF NOT EXISTS "A" INT', "does not support two columns"),
        ("DROP COLUMN a", "invalid identifier 'A'"),
        ("RENAME COLUMN a TO c", "invalid identifier 'A'"),
        ("ALTER COLUMN a SET NOT NULL", "invalid identifier 'A'"),
    ],
)
def test_alter_table_minds_the_case_of_a_column(db, action, cause):
    db('CREATE TABLE t ("a" INT, b INT)')
    assert cause in db.refusal(f"ALTER TABLE t {action}")
    db("ALTER TABLE t DROP COLUMN IF EXISTS a")
    db('ALTER TABLE t RENAME COLUMN "a" TO a')
    assert db.column("DESCRIBE TABLE t", "name") == ["A", "B"]


@pytest.mark.parametrize("kind", ["TABLE", "TEMPORARY TABLE"])
def test_a_column_list_before_a_query_keeps_its_constraints(db, kind):
    columns = (
        "k INT NOT NULL DEFAULT 4, n INT AUTOINCREMENT, d DATE DEFAULT CURRENT_DATE, s TEXT NULL"
    )
    create = f"CREATE OR REPLACE {kind} t ({columns}) AS SELECT {{}}, 0, NULL, NULL"
    assert "NULL result" in db.refusal(create.format("NULL"))
    assert db("SHOW TABLES") == []
    db(create.format(1))
    assert "NULL result" in db.refusal(create.format("NULL"))
    db("INSERT INTO t (s) VALUES ('a')")
    assert "NULL result" in db.refusal("INSERT INTO t (k) VALUES (NULL)")
    assert db("SELECT k, n, d IS NULL FROM t ORDER BY k") == [(1, 0, True), (4, 1, False)]


@pytest.mark.parametrize("text", ["1_000", "0x1F", "0b11"])
@pytest.mark.parametrize(
    "statement",
    [
        "SELECT ?::INT",
        "SELECT TO_NUMBER(?, 10, 2)",
        "SELECT TO_VARIANT(?)::INT",
        "SELECT ? + 1",
        "SELECT ? = 1000",
        "INSERT INTO t VALUES (?)",
    ],
)
def test_text_that_only_duckdb_reads_as_a_number_is_refused(db, statement, text):
    db("CREATE TABLE t (k INT)")
    assert f"Numeric value '{text}' is not recognized" in db.refusal(statement, text)
    db(statement, "1000")


@pytest.mark.parametrize("text", ["abc", "0x1F", "order 10b"])
def test_all_text_that_is_no_number_has_one_error_code(db, text):
    block = f"BEGIN SELECT '{text}'::INT; EXCEPTION WHEN OTHER THEN RETURN SQLCODE; END"
    assert db.one(block) == 100038


@pytest.mark.parametrize("query", ["", "AS SELECT 'a'"])
def test_a_default_that_reads_the_session_is_named_as_a_limit(db, query):
    cause = db.refusal(f"CREATE TABLE t (who VARCHAR DEFAULT CURRENT_USER()) {query}")
    assert "does not support a default that reads" in cause
