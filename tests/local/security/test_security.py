"""Secrets, integrations and grants."""

import pytest

from snoweaver.local import Engine
from tests.local.sql.helpers import Database, function_ddl

READ = "import _snowflake\ndef run(): return _snowflake.get_generic_secret_string('alias')"
BOUND = "EXTERNAL_ACCESS_INTEGRATIONS = (outside) SECRETS = ('alias' = token)"


def set_up(db):
    db("CREATE SECRET token TYPE = GENERIC_STRING SECRET_STRING = 'hunter2-value'")
    db("CREATE NETWORK RULE hosts MODE = EGRESS TYPE = HOST_PORT VALUE_LIST = ('a.example:22')")
    db(
        "CREATE OR REPLACE EXTERNAL ACCESS INTEGRATION outside ALLOWED_NETWORK_RULES = (hosts) "
        "ALLOWED_AUTHENTICATION_SECRETS = (token) ENABLED = TRUE"
    )
    return db


@pytest.fixture
def db(db):
    return set_up(db)


def test_values_stay_off_the_disk_and_come_from_the_engines_owner(tmp_path):
    with Engine(tmp_path) as engine:
        db = set_up(Database(engine.session()))
        db.function("f() RETURNS TEXT", READ, BOUND)
        assert db.one("SELECT f()") == "hunter2-value"
        engine.secret_values = lambda name, type_: "from the environment"
        assert db.one("SELECT f()") == "from the environment"
    assert not any(
        b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )
    with Engine(tmp_path) as engine:
        db = Database(engine.session())
        assert "has no value" in db.refusal("SELECT f()")
        engine.secret_values = lambda name, type_: f"{name} {type_}"
        assert db.one("SELECT f()") == "SNOWEAVER.PUBLIC.TOKEN GENERIC_STRING"


def test_a_password_secret(db):
    db("CREATE SECRET login TYPE = PASSWORD USERNAME = ? PASSWORD = ?", "ann", "old")
    db("ALTER SECRET login SET PASSWORD = 'new'")
    db("ALTER EXTERNAL ACCESS INTEGRATION outside SET ALLOWED_AUTHENTICATION_SECRETS = ALL")
    db.function(
        "f() RETURNS TEXT",
        """
        import _snowflake
        def run():
            login = _snowflake.get_username_password('alias')
            return ' '.join([_snowflake.get_secret_type('alias'), login.username, login.password])
        """,
        BOUND.replace("token", "login"),
    )
    assert db.one("SELECT f()") == "PASSWORD ann new"
    assert "new" not in str(db("DESCRIBE SECRET login"))


def test_secrets_are_for_the_calling_thread_and_the_bound_aliases(db):
    threaded = READ.replace("def run", "def read") + (
        "\nfrom concurrent.futures import ThreadPoolExecutor"
        "\ndef run():\n    with ThreadPoolExecutor() as pool: return pool.submit(read).result()"
    )
    db.function("f() RETURNS TEXT", threaded, BOUND)
    assert "only be accessed from the main thread" in db.refusal("SELECT f()")
    db.function("f() RETURNS TEXT", READ)
    assert "'alias' does not exist" in db.refusal("SELECT f()")


def test_a_bound_secret_must_be_allowed_at_creation_and_at_each_call(db):
    unlisted = function_ddl("f() RETURNS TEXT", READ, "SECRETS = ('alias' = token)")
    assert "do not allow secret" in db.refusal(unlisted)
    db.function("f() RETURNS TEXT", READ, BOUND)
    db("ALTER INTEGRATION outside SET ALLOWED_AUTHENTICATION_SECRETS = NONE")
    assert "do not allow secret" in db.refusal("SELECT f()")
    db("ALTER INTEGRATION outside SET ENABLED = FALSE")
    assert "not an enabled" in db.refusal("SELECT f()")


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("CREATE SECRET s TYPE = PASSWORD USERNAME = 'a' PASSWORD = 'b:c'", "colon"),
        ("CREATE SECRET s TYPE = GENERIC_STRING", "SECRET_STRING"),
        ("CREATE SECRET s TYPE = GENERIC_STRING SECRET_STRING 'hunter2'", "syntax error"),
        ("CREATE SECRET s TYPE = OAUTH2 API_AUTHENTICATION = nope", "'NOPE' does not exist"),
        ("CREATE SECRET token TYPE = GENERIC_STRING SECRET_STRING = 'hunter2'", "already exists"),
        ("ALTER SECRET token SET PASSWORD = 'hunter2'", "invalid property"),
        ("CREATE NETWORK RULE r TYPE = HOST_PORT VALUE_LIST = ('a.example')", "mode INGRESS"),
        ("ALTER NETWORK RULE hosts SET VALUE_LIST = ('*.com')", "invalid value"),
        ("ALTER NETWORK RULE hosts SET VALUE_LIST = ('https://a.example')", "invalid value"),
        ("ALTER NETWORK RULE hosts SET VALUE_LIST = ('a.example:70000')", "invalid value"),
        ("ALTER INTEGRATION outside SET ALLOWED_NETWORK_RULES = (nope)", "does not exist"),
        ("GRANT READ ON SECRET token TO ROLE nobody", "Role 'NOBODY' does not exist"),
        ("GRANT SELECT ON SECRET token TO ROLE public", "privilege 'SELECT'"),
        ("GRANT SELECT ON TABLE nope TO ROLE public", "does not exist"),
    ],
)
def test_refusal(db, sql, cause):
    message = db.refusal(sql)
    assert cause in message
    assert "hunter2" not in message


def test_rules_and_integrations_describe_themselves(db):
    db("ALTER NETWORK RULE hosts SET VALUE_LIST = ('*.a.example', 'b.example:0')")
    assert db.column("DESCRIBE NETWORK RULE hosts", "value_list") == ["*.a.example,b.example:0"]
    properties = {row[0]: row[2] for row in db("DESCRIBE INTEGRATION outside")}
    assert properties["ALLOWED_AUTHENTICATION_SECRETS"].endswith(".TOKEN]")
    assert db.column("SHOW EXTERNAL ACCESS INTEGRATIONS LIKE 'outside'", "enabled") == ["true"]
    assert db("SHOW SECURITY INTEGRATIONS LIKE 'outside'") == []


def grantees(db, target):
    return {(row[1], row[5]) for row in db(f"SHOW GRANTS ON {target}") if row[1] != "OWNERSHIP"}


def test_replacing_keeps_grants_only_with_copy_grants(db):
    db("CREATE OR REPLACE ROLE reader")
    db.function("f() RETURNS TEXT", READ)
    db("GRANT USAGE ON FUNCTION f() TO ROLE reader")
    db.function("f() COPY GRANTS RETURNS TEXT", READ)
    db("ALTER FUNCTION f() RENAME TO g")
    assert grantees(db, "FUNCTION g()") == {("USAGE", "READER")}
    db.function("g() RETURNS TEXT", READ)
    assert grantees(db, "FUNCTION g()") == set()


def test_grants_on_all_and_on_future_objects(db):
    schema = db.session.get_current_schema()
    db("CREATE OR REPLACE ROLE reader")
    db("CREATE TABLE before (n INT)")
    db(f"GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA {schema} TO ROLE reader")
    db(f"GRANT SELECT ON FUTURE TABLES IN SCHEMA {schema} TO ROLE reader")
    db("CREATE TABLE after (n INT)")
    db("REVOKE SELECT ON TABLE before FROM ROLE reader")
    assert grantees(db, "TABLE before") == {("INSERT", "READER")}
    assert grantees(db, "TABLE after") == {("SELECT", "READER")}
    assert len(db("SHOW GRANTS TO ROLE reader")) == 2
    assert db.column(f"SHOW FUTURE GRANTS IN SCHEMA {schema}", "grant_on") == ["TABLE"]
    db("DROP ROLE reader")
    assert grantees(db, "TABLE after") == set()


def test_show_integrations_minds_its_limit(db):
    for name in ("limited_a", "limited_b"):
        db(f"CREATE NOTIFICATION INTEGRATION {name} TYPE = EMAIL")
    assert db.column("SHOW INTEGRATIONS LIKE 'limited%' LIMIT 1", "name") == ["LIMITED_A"]
