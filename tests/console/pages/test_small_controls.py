"""The controls that no journey passes, and the pages of an empty project."""

from playwright.sync_api import expect

from tests.console.pages.site import text_of

POSTING = """\
type: web
method: POST
endpoint: https://example.com/{{ _vars.user }}
variables:
  # Goes.
  spare: {type: text, test_value: x}
  # Stays.
  user: {type: text, test_value: ada}
payload: {text: before}
"""


def test_the_first_shared_file_is_created_and_removed(browser, site):
    browser.open("macros")
    browser.press("Create the first")
    browser.name_in_dialog("words")
    browser.answer("Create")
    expect(browser.page.get_by_role("heading")).to_have_text("words")
    assert "{% macro" in text_of(site, "macros/words.j2")
    browser.menu("Remove")
    browser.answer("Remove")
    browser.sees("No bases, macros or functions yet")
    assert not (site.root / "macros/words.j2").exists()


def test_the_first_job_is_created_and_renamed(browser, site):
    page, greeting = browser.page, site.root / "jobs/a_greeting.yml"
    text = greeting.read_text()
    greeting.unlink()
    try:
        browser.open("jobs")
        browser.press("Create the first job")
        dialog = page.get_by_role("dialog")
        browser.name_in_dialog("draft")
        dialog.get_by_label("Endpoint").fill("https://example.com")
        browser.answer("Create")
        expect(page.get_by_role("heading")).to_have_text("draft")
    finally:
        greeting.write_text(text)

    site.write("pipelines/uses.yml", "tasks: {one: {job: draft}}\n")
    browser.menu("Rename")
    browser.name_in_dialog("a_greeting")
    browser.press("Rename")
    browser.sees("is taken", "[role=dialog]")
    dialog.get_by_label("Name").fill("final")
    browser.answer("Rename")
    expect(page.get_by_role("heading")).to_have_text("final")
    assert not (site.root / "jobs/draft.yml").exists()
    assert "https://example.com" in text_of(site, "jobs/final.yml")
    assert text_of(site, "pipelines/uses.yml") == "tasks: {one: {job: final}}\n"


def test_arguments_entries_and_the_template_switch(browser, site):
    page, file = browser.page, site.job("posting", POSTING)
    browser.open("jobs?name=posting")
    argument = page.locator(".arguments").get_by_label("user")
    argument.fill("grace")
    browser.sees("/grace", ".request-line")
    argument.fill("")
    browser.sees("/ada", ".request-line")

    # A refused name goes with its entry.
    page.get_by_label("Name of the variable").first.fill("user")
    browser.sees("1 problem", ".head .badge")
    browser.button("Remove the variable").first.click()
    expect(page.locator(".arguments input")).to_have_count(1)
    mistake = page.locator('[data-key="payload"].invalid')
    browser.fill("payload", "{{ {'to': _vars.user} }}")
    expect(mistake).to_be_visible()
    browser.field("payload").get_by_role("button", name="Template").click()
    browser.sees('{"to":"ada"}', ".side")
    browser.save()
    kept = POSTING.replace("  # Goes.\n  spare: {type: text, test_value: x}\n", "")
    assert file.read_text() == kept.replace("{text: before}", "\"{{ {'to': _vars.user} }}\"")

    browser.field("payload").get_by_role("button", name="YAML").click()
    expect(mistake).to_be_visible()
    browser.fill("payload", "text: after")
    browser.fill("endpoint", "https://example.com/all")
    browser.press("Remove the variable")
    browser.sees("/all", ".request-line")
    expect(page.locator(".arguments input")).to_have_count(0)
    browser.save()
    assert file.read_text() == (
        "type: web\nmethod: POST\nendpoint: https://example.com/all\npayload: {text: after}\n"
    )


def test_a_login_is_added_beside_the_key_that_names_it(browser, site):
    job = f"type: ssh\nendpoint: a.example\nhost_key: SHA256:{'A' * 43}\ncommand: ls\n"
    file = site.job("remote", job)
    browser.open("jobs?name=remote")
    browser.field("account_secret").get_by_role("button", name="Add a secret").click()
    dialog = browser.page.get_by_role("dialog")
    browser.name_in_dialog("server")
    browser.choose(dialog.get_by_label("Kind"), "A user name and a password")
    dialog.get_by_label("User name", exact=True).fill("deployer")
    dialog.get_by_label("Value").fill("p-3456")
    browser.answer("Add")
    browser.sees("server", '[data-key="account_secret"] .q-select')
    browser.save()
    assert set(file.read_text().splitlines()) == {*job.splitlines(), "account_secret: server"}
    assert text_of(site, ".env").endswith(
        "SNOWEAVER_SECRET_SERVER_USERNAME=deployer\nSNOWEAVER_SECRET_SERVER_PASSWORD=p-3456\n"
    )
    assert site.cli("check").code == 0


def test_a_file_taken_off_the_list_is_not_uploaded(browser):
    page = browser.page
    browser.open("files")
    browser.press("Upload")
    page.get_by_label("Folder").fill("chosen")
    files = [{"name": n, "mimeType": "text/plain", "buffer": b"x"} for n in ("yes.txt", "no.txt")]
    page.locator("input[type=file]").set_input_files(files)
    browser.sees("2 files ready", "[role=dialog]")
    page.locator(".q-uploader__file--uploaded", has_text="no.txt").get_by_role("button").click()
    browser.sees("1 file ready", "[role=dialog]")
    browser.answer("Upload")
    expect(page.locator("td.mono", has_text="chosen/")).to_have_text(["chosen/yes.txt"])


def test_the_overview_shows_more_when_asked(browser, site):
    for number in range(21):
        site.job(f"many_{number}", "{type: generic, output: x}")
    rows = browser.page.locator(".health tbody")
    browser.open("")
    expect(rows).to_have_count(20)
    browser.press("Show more")
    expect(browser.button("Show more")).to_be_hidden()
    expect(rows.filter(has_text="many_")).to_have_count(21)


def test_another_pipeline_is_picked_and_removed(browser, site):
    first = site.write("pipelines/early.yml", "tasks: {one: {sql: SELECT 1}}\n")
    second = site.write("pipelines/late.yml", "tasks: {two: {sql: SELECT 2}}\n")
    before, choice = first.read_text(), browser.page.get_by_label("Pipeline", exact=True)
    browser.open("pipelines?name=absent")
    browser.sees("There is no pipeline")
    browser.choose(choice, "early")
    browser.fill("schedule", "1 HOUR")
    expect(browser.button("Discard")).to_be_visible()
    browser.choose(choice, "late")
    browser.answer("Cancel")
    browser.sees("early", ".pipeline-choice")
    expect(browser.field("schedule").get_by_role("textbox")).to_have_value("1 HOUR")
    browser.choose(choice, "late")
    browser.answer("Discard")
    expect(browser.task("two")).to_be_visible()

    browser.menu("Remove")
    browser.answer("Remove")
    expect(browser.task("one")).to_be_visible()
    assert (first.read_text(), second.exists()) == (before, False)


def test_a_page_number_can_be_typed(browser, site):
    site.sql("CREATE TABLE numbers AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 120))")
    site.job("fill_numbers", "{type: generic, output_format: json, output: '[]', load: numbers}")
    number = browser.page.get_by_label("Page", exact=True)
    browser.open("results?table=NUMBERS")
    for typed, page, last_row in (("2", 2, 100), ("99", 3, 120), ("next", 3, 120), ("0", 1, 50)):
        number.fill(typed)
        number.press("Enter")
        browser.sees(f"{last_row} of 120 rows", ".foot")
        expect(number).to_have_value(str(page))
