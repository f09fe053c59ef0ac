"""How Snowflake reads a name, which names are reserved, and ways to find a usable one."""

import re
from collections.abc import Iterator
from itertools import count

from snoweaver.runtime.quoting import unquoted

# An object's database, schema and own name, as Snowflake stores them.
FullName = tuple[str, ...]

_NAME_PART = re.compile(r'"(?:[^"]|"")+"|[^."]+')

OUR_TABLES = ("RESULTS", "STATE", "JOB_REJECTS", "JOB_ROWS", "JOB_RUNS", "JOB_RUN_EVENTS")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


RESERVED_WORDS = _words("""
    ALL ALTER AND ANY AS BETWEEN BY CHECK COLUMN CONNECT CREATE CURRENT DELETE DISTINCT DROP ELSE
    EXISTS FOLLOWING FOR FROM GRANT GROUP HAVING ILIKE IN INCREMENT INSERT INTERSECT INTO IS LIKE
    MINUS NOT NULL OF ON OR ORDER QUALIFY REGEXP REVOKE RLIKE ROW ROWS SAMPLE SELECT SET SOME START
    TABLE TABLESAMPLE THEN TO TRIGGER UNION UNIQUE UPDATE VALUES WHENEVER WHERE WINDOW WITH
""")

# These have a syntax of their own, so `NAME(...)` never reaches a routine.
_OWN_SYNTAX = _words("""
    CASE CAST CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER FALSE IDENTIFIER LATERAL
    LOCALTIME LOCALTIMESTAMP TRUE TRY_CAST WHEN
""")

# The built-in functions whose names someone might give to a job.
BUILT_IN_FUNCTIONS = _words("""
    ABS ACOS ADD_MONTHS AI_AGG AI_CLASSIFY AI_COMPLETE AI_EMBED AI_EXTRACT AI_FILTER AI_REDACT
    AI_SENTIMENT AI_SIMILARITY AI_SUMMARIZE_AGG AI_TRANSCRIBE AI_TRANSLATE ALL_USER_NAMES ANY_VALUE
    ARRAY_AGG ARRAY_APPEND ARRAY_CAT ARRAY_COMPACT ARRAY_CONSTRUCT ARRAY_CONTAINS ARRAY_DISTINCT
    ARRAY_FLATTEN ARRAY_MAX ARRAY_MIN ARRAY_SIZE ARRAY_SLICE ARRAY_SORT ARRAY_TO_STRING ASCII ASIN
    ATAN AVG BASE64_DECODE_STRING BASE64_ENCODE BUILD_STAGE_FILE_URL CBRT CEIL CHAR CHARINDEX
    CHECK_JSON CHECK_XML CHR COALESCE COLLATE COLLATION COMPRESS CONCAT CONCAT_WS CONTAINS
    CONVERT_TIMEZONE CORR COS COT COUNT COUNT_IF CURRENT_ACCOUNT CURRENT_ACCOUNT_NAME CURRENT_CLIENT
    CURRENT_DATABASE CURRENT_IP_ADDRESS CURRENT_ORGANIZATION_NAME CURRENT_REGION CURRENT_ROLE
    CURRENT_SCHEMA CURRENT_SESSION CURRENT_STATEMENT CURRENT_TRANSACTION CURRENT_VERSION
    CURRENT_WAREHOUSE DATE DATEADD DATEDIFF DATE_FROM_PARTS DATE_PART DATE_TRUNC DAY DAYNAME
    DAYOFMONTH DAYOFWEEK DAYOFYEAR DECODE DECOMPRESS_STRING DECRYPT DEGREES DENSE_RANK DIV0
    EDITDISTANCE ENCRYPT ENDSWITH EXP EXTRACT FACTORIAL FILTER FIRST_VALUE FLATTEN FLOOR GENERATOR
    GET GETDATE GETVARIABLE GET_DDL GET_IGNORE_CASE GET_PATH GET_PRESIGNED_URL GET_STAGE_LOCATION
    GREATEST GROUPING HASH HASH_AGG HAVERSINE HEX_ENCODE HLL HOUR IFF IFNULL INFER_SCHEMA INITCAP
    IS_ARRAY IS_BOOLEAN IS_DATE IS_DECIMAL IS_INTEGER IS_NULL_VALUE IS_OBJECT IS_TIME
    JAROWINKLER_SIMILARITY LAG LAST_DAY LAST_QUERY_ID LAST_TRANSACTION LAST_VALUE LEAD LEAST LEFT
    LEN LENGTH LISTAGG LN LOG LOWER LPAD LTRIM MAP_KEYS MAX MAX_BY MD5 MEDIAN MIN MINUTE MIN_BY MOD
    MODE MONTH MONTHNAME MONTHS_BETWEEN NEXT_DAY NORMAL NTILE NULLIF NVL NVL2 OBJECT_AGG
    OBJECT_CONSTRUCT OBJECT_DELETE OBJECT_INSERT OBJECT_KEYS OBJECT_PICK PARSE_IP PARSE_JSON
    PARSE_URL PARSE_XML PERCENT_RANK PI POSITION POW POWER PREVIOUS_DAY QUARTER RADIANS RANDOM
    RANDSTR RANK REDUCE REGEXP_COUNT REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR REPEAT REPLACE
    RESULT_SCAN REVERSE RIGHT ROUND ROW_NUMBER RPAD RTRIM SEARCH SEARCH_IP SECOND SHA1 SHA2 SIGN SIN
    SKEW SOUNDEX SPACE SPLIT SPLIT_PART SPLIT_TO_TABLE SQRT SQUARE STARTSWITH STDDEV STRTOK ST_AREA
    ST_DISTANCE SUBSTR SUBSTRING SUM SYSDATE SYSTIMESTAMP TAN TIME TIMEADD TIMEDIFF TIME_SLICE
    TO_ARRAY TO_BINARY TO_BOOLEAN TO_CHAR TO_DATE TO_DECIMAL TO_DOUBLE TO_FILE TO_GEOGRAPHY
    TO_GEOMETRY TO_JSON TO_NUMBER TO_OBJECT TO_QUERY TO_TIME TO_TIMESTAMP TO_VARCHAR TO_VARIANT
    TO_XML TRANSFORM TRANSLATE TRIM TRUNC TRUNCATE TRY_PARSE_JSON TYPEOF UNICODE UNIFORM UPPER
    UUID_STRING VALIDATE VARIANCE WEEK WEEKOFYEAR XMLGET YEAR ZEROIFNULL ZIPF
""")


def stored_name(written: str) -> str:
    """A name as Snowflake stores and shows it, from the way SQL would write it."""
    return unquoted(written) if written.startswith('"') else written.upper()


def stored_parts(written: str) -> list[str]:
    return [stored_name(part) for part in _NAME_PART.findall(written)]


def full_name(written: str, database: str, schema: str) -> FullName:
    """The database and the schema fill in the parts that the name leaves out."""
    parts = stored_parts(written)
    own = [stored_name(database), stored_name(schema)]
    return tuple(own[: 3 - len(parts)] + parts)


def refuse_job_name(name: str, instance: str) -> tuple[str, str] | None:
    """Why Snowflake would refuse a routine of this name, and the remedy."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,254}", name):
        return (
            f"{name!r} cannot name a job: it takes letters, digits and underscores, "
            "and starts with a letter.",
            f"Rename the file, for example to {usable_name(name, 'job')}.yml.",
        )
    remedy = f"Rename the file, for example to {name}_job.yml."
    if name.upper() in RESERVED_WORDS or name.upper() in _OWN_SYNTAX:
        return f"`{name}` cannot name a job: it is a reserved word in Snowflake.", remedy
    if instance != "procedure" and name.upper() in BUILT_IN_FUNCTIONS:
        return f"`{name}` cannot name a function: Snowflake has one built in.", remedy
    return None


def numbered_names(name: str) -> Iterator[str]:
    """`name`, `name_2`, `name_3` and so on, from which to pick one that is free."""
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def usable_name(text: str, noun: str) -> str:
    """The nearest name to `text` that Snowflake takes without quotes."""
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:100]
    if not name[:1].isalpha():
        return f"{noun}_{name}".rstrip("_")
    return f"{name}_{noun}" if name.upper() in RESERVED_WORDS else name
