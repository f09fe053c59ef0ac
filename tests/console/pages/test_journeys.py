"""The console in a browser, from one end of a piece of work to the other."""

import re

from playwright.sync_api import expect

from tests.console.pages.site import (
    MARKUP,
    SECRET,
    SHORT_SECRET,
    slow_arrived,
    slow_may_end,
    text_of,
)

COMMENTED = """\
# Why this job exists
type: web
description: Before  # said once
endpoint: "{{ _proj.api }}/orders"
# Be gentle.
timeout: 30
"""


def test_from_a_new_job_to_its_rows(browser, site):
    page = browser.page
    page.goto(browser.console.address)
    page.get_by_role("link", name="Jobs", exact=True).click()
    browser.press("New job")
    browser.name_in_dialog("orders")
    page.get_by_role("dialog").get_by_label("Endpoint").fill("{{ _proj.api }}/orders")
    browser.answer("Create")
    expect(page.get_by_role("heading")).to_have_text("orders")
    page.get_by_role("button", name='Expand "Reply"').click()
    browser.fill("records", "{{ _response.data }}")
    page.get_by_role("button", name='Expand "Results and freshness"').click()
    browser.field("save_results").get_by_role("switch").click()
    browser.tab("Test call")
    browser.press("Save and call")
    browser.sees("with 60 records")
    expect(page.locator(".step .subtitle")).to_have_text(["Request", "Reply", "Output"])
    browser.fill("description", "Changed since")
    expect(page.get_by_text("Succeeded in")).to_be_hidden()
    browser.press("Discard")

    page.get_by_role("link", name="Pipelines").click()
    page.get_by_role("button", name=re.compile("Create the first pipeline|New pipeline")).click()
    page.get_by_label("Name").fill("daily")
    browser.answer("Create")
    browser.fill("schedule", "USING CRON 30 6 * * * UTC")
    expect(page.locator(".coming .mono")).to_contain_text(["06:30 UTC"] * 5)
    browser.press("Add task")
    browser.choose(page.get_by_role("dialog").get_by_label("Job", exact=True), "orders")
    browser.answer("Add")
    browser.press("Add task")
    browser.choose(page.get_by_role("dialog").get_by_label("Kind"), "SQL")
    page.get_by_role("textbox", name="SQL").fill("CREATE TABLE seen AS SELECT * FROM results")
    page.get_by_role("dialog").get_by_label("Name").fill("copy")
    browser.answer("Add")
    browser.drag("orders", "copy")
    page.mouse.up()
    expect(browser.button("Remove the link from orders to copy")).to_be_attached()
    browser.save()
    assert "after: [orders]" in text_of(site, "pipelines/daily.yml")

    page.get_by_role("link", name="Deploy").click()
    browser.sees("DAILY", ".changes")
    browser.press("Deploy to local")
    browser.answer("Deploy")
    browser.sees("Deployed")
    assert site.cli("plan", "--target", "local", "--format", "json").json == []

    page.get_by_role("link", name="Pipelines").click()
    browser.press("Resume")
    browser.press("Pause")
    browser.sees("paused", ".head")
    browser.sees("06:30", ".head")
    browser.press("Run now")
    expect(browser.task("copy")).to_have_attribute("data-state", "succeeded")
    browser.sees("succeeded", ".run")

    page.get_by_role("link", name="Results").click()
    browser.choose(page.get_by_label("Job", exact=True), "orders")
    browser.sees("of 60 rows")
    browser.press("Next page")
    page.get_by_role("cell", name='"order":57').click()
    browser.sees('"order": 57', ".side")
    browser.sees('"exact": 9007199254740993', ".side")
    # The console is still open, and idle.
    assert site.value("SELECT COUNT(*) FROM seen WHERE job = 'orders'") == 60

    assert site.cli("job", "rename", "orders", "sales").code == 0
    browser.open("results?job=sales")
    browser.sees("sales (stored as orders)", ".filters")
    browser.sees("of 60 rows")


def test_the_canvas_refuses_a_cycle_and_shows_a_failure(browser, site):
    page = browser.page
    site.job("refused", '{type: web, endpoint: "{{ _proj.api }}/refuse"}')
    site.write(
        "pipelines/chain.yml",
        """
        tasks:
          one: {sql: SELECT 1}  # first
          two: {job: refused, after: [one]}
          three: {sql: SELECT 3, after: [two, one]}
        """,
    )
    browser.open("pipelines?name=chain")
    browser.drag("three", "one")
    browser.sees("would be a cycle", ".canvas-hint")
    page.mouse.up()
    browser.sees("one → three → one", ".toast")
    expect(browser.button("Save")).to_be_disabled()

    browser.press("Remove the link from one to three")
    expect(browser.button("Remove the link from one to three")).to_have_count(0)
    browser.task("one").click()
    browser.sees("one", ".side .subtitle")
    browser.press("Rename the task")
    page.get_by_role("dialog").get_by_label("Name").fill("first")
    browser.answer("Rename")
    browser.press("Save and run")
    expect(browser.task("two")).to_have_attribute("data-state", "failed")
    expect(browser.task("three")).to_have_attribute("data-state", "not run")
    browser.sees(MARKUP, ".timeline-error")
    assert text_of(site, "pipelines/chain.yml") == (
        "tasks:\n"
        "  first: {sql: SELECT 1}  # first\n"
        "  two: {job: refused, after: [first]}\n"
        "  three: {sql: SELECT 3, after: [two]}\n"
    )

    browser.sees("failed", ".run")
    site.cli("pipeline", "run", "chain")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".run")).to_have_count(2)


def test_the_form_checks_previews_and_keeps_comments(browser, site):
    page = browser.page
    site.job("commented", COMMENTED)
    browser.open("jobs?name=commented")
    browser.fill("endpoint", "{{ _proj.api }}/users/{{ _vars.user }}")
    browser.sees("user", '[data-key="endpoint"] .field-error')
    browser.press("Save")
    browser.sees("Not saved", ".toast")
    assert text_of(site, "jobs/commented.yml") == COMMENTED

    browser.press("Add a variable")
    page.get_by_label("Name of the variable").fill("user")
    browser.fill("variables.user.test_value", "a b")
    expect(browser.field("variables.user.scale")).to_be_hidden()
    browser.sees("/users/a%20b", ".request-line")
    browser.fill("description", "")
    browser.fill("description", "After")
    browser.save()
    assert text_of(site, "jobs/commented.yml") == (
        COMMENTED.replace("Before", "After").replace("orders", "users/{{ _vars.user }}")
        + "variables:\n  user:\n    type: text\n    test_value: a b\n"
    )
    browser.tab("SQL")
    browser.sees("CREATE OR REPLACE PROCEDURE SNOWEAVER.ACME.COMMENTED(", ".code.fills")
    browser.tab("Form")

    browser.choose(browser.field("type").get_by_label("Type"), "generic")
    expect(browser.field("output")).to_be_visible()
    expect(browser.field("endpoint")).to_have_count(0)
    browser.choose(browser.field("type").get_by_label("Type"), "web")
    browser.sees("/users/", '[data-key="endpoint"]')


def test_a_file_that_changed_on_disk_is_not_overwritten(browser, site):
    file = site.job("contested", COMMENTED)
    browser.open("jobs?name=contested")
    description = browser.field("description").get_by_role("textbox")
    expect(description).to_have_value("Before")
    file.write_text(COMMENTED.replace("Before", "Followed"))
    expect(description).to_have_value("Followed")

    description.fill("Mine")
    expect(browser.button("Save")).to_be_enabled()
    file.write_text(theirs := COMMENTED.replace("Before", "Theirs"))
    browser.press("Save")
    browser.sees("has changed on disk", ".toast")
    assert file.read_text() == theirs
    expect(description).to_have_value("Mine")
    browser.press("Reload the file")
    expect(description).to_have_value("Theirs")

    settings = text_of(site, "snoweaver.yml")
    try:
        site.write("snoweaver.yml", "name: [unclosed")
        description.fill("Saved all the same")
        expect(browser.button("Discard")).to_be_visible()
        browser.save()
        browser.sees("snoweaver.yml:1", ".banner")
        expect(browser.page.locator(".notices .notice")).to_have_count(0)
        assert "all the same" in file.read_text()
    finally:
        file.unlink()
        site.write("snoweaver.yml", settings)
    browser.sees("no longer on disk", ".notices")


def test_a_broken_file_shows_its_error_and_can_be_mended_copied_and_removed(browser, site):
    page = browser.page
    site.job("damaged", "type: generic\noutput: [unclosed\n")
    browser.open("jobs?name=a_greeting")
    browser.sees("Hello", ".side")
    page.get_by_label("Search jobs").fill("broken")
    expect(page.locator(".picker-item")).to_have_count(1)
    browser.pick("damaged")
    browser.sees("Line ", ".notices")
    browser.press("Edit the YAML")
    mended = "type: generic\noutput: Mended\ntests: [{name: says so, expect: {output: Other}}]\n"
    page.get_by_label("Source").fill(mended)
    browser.tab("Tests")
    browser.press("Save and run the tests")
    browser.sees("says so", ".step.is-failed")
    page.get_by_label("Source").fill(mended.replace("Mended", "Changed"))
    expect(page.locator(".step .badge")).to_be_hidden()
    browser.press("Discard")

    browser.menu("Copy")
    browser.answer("Copy")
    expect(page.get_by_role("heading")).to_have_text("damaged_copy")
    assert text_of(site, "jobs/damaged_copy.yml") == mended
    browser.menu("Remove")
    browser.answer("Remove")
    browser.sees("Removed damaged_copy")
    assert not (site.root / "jobs/damaged_copy.yml").exists()


def test_markup_stays_text_and_secrets_stay_on_the_server(browser, site):
    page = browser.page
    site.job(
        "echo",
        f"""
        type: web
        description: "{MARKUP}"
        endpoint: "{{{{ _proj.api }}}}/echo"
        params: {{pin: "{{{{ _secrets.pin }}}}"}}
        secrets: {{token: token, pin: pin}}
        auth: {{type: bearer, token: "{{{{ _secrets.token }}}}"}}
        """,
    )
    pasted = site.job("pasted", f"{{type: generic, description: '{SECRET}', output: x}}")
    browser.open("jobs?name=echo")
    browser.tab("Test call")
    browser.press("Call")
    browser.sees(f'"note": "{MARKUP}"', ".step.success")
    browser.sees('"got": "Bearer ***"', ".step.success")
    browser.sees('"path": "/echo?pin=***"', ".step.success")
    browser.sees(MARKUP, ".picker")
    expect(page.locator("img[src=x], b")).to_have_count(0)
    browser.pick("pasted")
    browser.sees("holds the value of a secret: SNOWEAVER_SECRET_TOKEN in .env")
    pasted.unlink()

    site.sql(
        "INSERT INTO results (run_id, job, scope, seq, output) "
        f"SELECT 'by hand', '{MARKUP}', 's', 1, "
        f"TO_VARIANT('{MARKUP} {SECRET} {SHORT_SECRET}')"
    )
    browser.open("results?run=by+hand")
    browser.sees(f"{MARKUP} *** ***", ".side")
    browser.sees(MARKUP, "tbody")
    expect(page.locator("img[src=x], b")).to_have_count(0)


def test_macros_and_functions_are_tried_before_they_are_saved(browser, site):
    page = browser.page
    site.write("macros/words.j2", "{% macro greet(name) %}Hi {{ name }}{% endmacro %}")
    browser.open("macros")
    page.get_by_label("Source").fill("{% macro greet(name) %}Dear {{ name }}{% endmacro %}")
    browser.press("Render")
    browser.sees("Dear name", ".outcome")
    browser.save()
    assert "Dear" in text_of(site, "macros/words.j2")

    browser.press("New")
    browser.name_in_dialog("shout")
    browser.choose(page.get_by_label("Kind"), "Function (Python)")
    browser.answer("Create")
    expect(page.get_by_role("heading")).to_have_text("shout")
    page.get_by_label("Template").fill("{{ shout(greet('Ada')) }}")
    browser.press("Render")
    browser.sees("DEAR ADA", ".outcome")


def test_files_go_up_and_down_and_every_route_needs_the_token(browser, site):
    page, console = browser.page, browser.console
    upload = {"name": "a page.html", "mimeType": "text/html", "buffer": MARKUP.encode()}
    browser.open("files")
    browser.press("Upload")
    page.get_by_label("Folder").fill("in")
    page.locator("input[type=file]").set_input_files(upload)
    browser.sees("1 file ready", "[role=dialog]")
    browser.answer("Upload")
    with page.expect_download() as download:
        page.get_by_label("Download in/a page.html").click()
    assert download.value.suggested_filename == "a page.html"
    assert download.value.path().read_text() == MARKUP
    reply = console.ask(download.value.url.partition(str(console.port))[2])
    assert reply.getheader("Content-Type") == "application/octet-stream"

    browser.press("Upload")
    page.get_by_label("Folder").fill("in")
    page.locator("input[type=file]").set_input_files(upload)
    browser.sees("1 file ready", "[role=dialog]")
    page.get_by_role("dialog").get_by_role("button", name="Upload", exact=True).click()
    browser.sees("already on the stage. Tick the box above", "[role=dialog]")
    page.get_by_role("checkbox", name="Replace files").click()
    browser.answer("Upload")

    used = {*browser.requests, ("GET", download.value.url)} - {("GET", console.address)}
    used = {(method, url) for method, url in used if not url.startswith("blob:")}
    for part in ("/upload/", "/download", "/static/", "/components/", "/socket.io/"):
        assert any(part in url for _, url in used)
    for method, url in used:
        assert console.ask(url.partition(console.token)[2], method).status == 403


def test_a_slow_job_blocks_no_other_page(browser, site):
    site.job("slow", '{type: web, endpoint: "{{ _proj.api }}/slow", timeout: 200}')
    site.job("never_deployed", "{type: generic, output: x}")
    slow_arrived.clear()
    slow_may_end.clear()
    browser.open("jobs?name=slow")
    browser.tab("Test call")
    browser.press("Call")
    try:
        assert slow_arrived.wait(120)
        with browser.new_page() as other:
            browser.open("deploy", other)
            expect(other.locator(".changes")).to_contain_text("NEVER_DEPLOYED")
        browser.sees("Calling slow")
    finally:
        slow_may_end.set()
    browser.sees("Succeeded")


def test_a_task_shows_as_running_until_it_ends(browser, site):
    slow_may_end.clear()
    site.job("slow", '{type: web, endpoint: "{{ _proj.api }}/slow", timeout: 200}')
    site.write(
        "pipelines/long.yml", "tasks: {wait: {job: slow}, then: {sql: SELECT 1, after: wait}}"
    )
    browser.open("pipelines?name=long")
    browser.press("Run now")
    try:
        expect(browser.task("wait")).to_have_attribute("data-state", "running")
        expect(browser.task("then")).to_have_attribute("data-state", "waiting")
    finally:
        slow_may_end.set()
    expect(browser.task("then")).to_have_attribute("data-state", "succeeded")


def test_the_target_stays_in_sight_and_the_theme_is_remembered(browser):
    page = browser.page
    browser.open("jobs?name=a_greeting")
    browser.press("Switch between light and dark")
    browser.press("Target: local")
    page.get_by_text("nowhere", exact=True).click()
    expect(browser.button("Target: nowhere")).to_be_visible()
    expect(page.get_by_role("heading")).to_have_text("a_greeting")
    expect(page.locator("body")).to_have_class(re.compile("body--dark"))
    page.get_by_role("link", name="Deploy").click()
    browser.sees("not_configured_here", ".notice")
    expect(browser.button("Deploy to nowhere")).to_be_disabled()
