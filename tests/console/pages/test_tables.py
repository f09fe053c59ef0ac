"""Loaded tables, their rejects, and the rows of `for_each`."""

from playwright.sync_api import expect

from tests.console.pages.site import text_of

EACH = "for_each: {table: contacts, key: id}"
LOADING = """\
type: web
endpoint: "{{ _proj.api }}/people"
records: "{{ _response.data }}"
load: people
"""


def test_a_table_from_its_preview_to_its_rejects(browser, site):
    page = browser.page
    site.job("load_people", LOADING)
    browser.open("jobs?name=load_people")
    browser.fill("load.key", "id")
    browser.field("load").get_by_role("button", name="More:").click()
    browser.choose(browser.field("load.bad_values").get_by_label("Bad values"), "reject")
    browser.press("Add a column")
    page.get_by_label("Name of the column").fill("age")
    browser.fill("load.columns.age.type", "NUMBER(3)")
    browser.press("Preview the table")
    browser.sees("It would create SNOWEAVER.ACME.PEOPLE", ".table-preview")
    browser.sees("FULL_NAME", ".table-preview .facts")
    browser.sees("Grace", ".table-preview .grid")
    browser.sees("It would reject 1 record", ".table-preview")
    assert text_of(site, "jobs/load_people.yml") == LOADING.replace(
        " people\n",
        "\n  table: people\n  key: [id]\n  bad_values: reject\n"
        "  columns:\n    age:\n      type: NUMBER(3)\n",
    )

    run = site.call("load_people")["run_id"]
    browser.open(f"runs?run={run}")
    page.get_by_role("link", name="Its rows in PEOPLE").click()
    browser.sees("of 2 rows")
    site.job("never_run", "{type: generic, output: x, save_results: true}")
    site.job("never_loaded", LOADING.replace("load: people", "load: unmade"))
    page.get_by_role("link", name="Results", exact=True).click()
    expect(page).to_have_url(browser.console.url("results?target=local&table=PEOPLE"))
    browser.sees("of 2 rows")
    page.get_by_label("Search").fill("grace")
    page.get_by_label("Search").press("Enter")
    browser.sees("of 1 row")
    [_, line] = browser.export("CSV").splitlines()
    assert "Grace" in line
    browser.choose(page.get_by_label("Table", exact=True), "JOB_REJECTS")
    browser.sees('"age": "unknown"', ".side")
    expect(page.locator(".grid tbody tr")).to_have_count(1)
    browser.choose(page.get_by_label("Table", exact=True), "UNMADE")
    browser.sees("No rows yet")
    expect(browser.button("Export")).to_be_disabled()


def test_rows_can_be_read_again_after_their_job_breaks(browser, site):
    site.job("fill", "{type: generic, output_format: json, output: '[{\"n\": 1}]', load: filled}")
    site.call("fill")
    browser.open("results?table=FILLED")
    browser.sees("of 1 row")
    site.call("fill")
    site.job("fill", "type: [")
    browser.sees("1 problem", ".bar")
    browser.press("Refresh")
    browser.sees("of 2 rows")


def test_rows_are_sent_for_a_table_and_retried(browser, site):
    page = browser.page
    site.sql("CREATE TABLE contacts AS SELECT column1 AS id FROM VALUES (1), (2), (3)")
    site.job("send", 'type: web\nendpoint: "{{ _proj.api }}/people"\n')
    site.job("lost", 'type: web\nendpoint: "{{ _proj.api }}/absent/{{ _row.id }}"\n' + EACH)
    browser.open("jobs?name=send")
    page.get_by_role("button", name='Expand "For each row of a table"').click()
    for group in ("for_each", "outcome"):
        browser.field(group).get_by_role("switch").click()
    browser.fill("for_each.table", "contacts")
    browser.fill("for_each.key", "id")
    browser.fill("endpoint", "{{ _proj.api }}/people/{{ _row.id }}")
    browser.fill("outcome.ok", "{{ _row.id == 1 }}")
    expect(browser.button("Discard")).to_be_visible()
    browser.save()
    assert site.call("send")["each"]["rejected"] == 2

    def statuses():
        rows = site.cli("rows", "send", "--format", "json").json
        return {row["KEY"]: row["STATUS"] for row in rows}

    browser.open("results?table=JOB_ROWS&status=rejected")
    browser.sees("of 2 rows")
    browser.leave_both_ways(lambda: browser.press("Retry rows"))
    browser.leave_both_ways(lambda: browser.press("Retry this row"))
    browser.press("Retry this row")
    browser.answer("Retry")
    browser.sees("of 1 row")
    assert statuses() == {"1": "done", "2": "failed", "3": "rejected"}
    browser.press("Retry rows")
    expect(page.get_by_role("checkbox", name="1 rejected row")).to_be_checked()
    browser.answer("Retry")
    browser.sees("Nothing matches")
    assert statuses() == {"1": "done", "2": "failed", "3": "failed"}

    assert "`snoweaver rows lost`" in site.fails("call", "lost")
    browser.open("runs?job=lost")
    browser.sees("JOB_ROWS, under Results, lists them", ".side")
    page.get_by_role("link", name="Its rows in JOB_ROWS").click()
    browser.sees("of 3 rows")
    browser.press("Retry rows")
    browser.sees("The next run sends 3 failed rows.", "[role=dialog]")
    browser.press("Retry")
    browser.sees("Failed rows need no retry", "[role=dialog]")


def test_a_row_with_values_that_json_lacks_can_be_opened(browser, site):
    columns = "'NaN'::FLOAT AS output, TO_BINARY(REPEAT('FF', 50)) AS picture"
    site.sql(f"CREATE TABLE odd AS SELECT {columns}")
    site.job("fill_odd", "{type: generic, output_format: json, output: '[]', load: odd}")
    browser.open("results?table=ODD")
    browser.sees("nan", ".side")
    browser.sees("ff" * 50, ".side")
