"""Text with a mistake in it outlives every change of tab, panel and type."""

from playwright.sync_api import expect

from tests.console.pages.site import text_of

UNQUOTED = "text: {{ _vars.text }}"
JOB = """\
type: web
method: POST
endpoint: https://example.com
variables:
  # Said first.
  text: {type: text, test_value: hi}  # short
  # Said second.
  other: {type: text, default: x}
payload: {text: before}
"""


def test_a_jobs_mistakes_stay_in_every_kind_of_field(browser, site):
    page, file = browser.page, site.job("typed", JOB)
    name = page.get_by_label("Name of the variable").first
    browser.open("jobs?name=typed")
    browser.sees("before", ".side")
    browser.fill("payload", "text:")
    browser.fill("payload", UNQUOTED)
    browser.sees("Nothing to show yet", ".side")
    name.fill("other")
    browser.fill("endpoint", "https://example.com/{{ unclosed")
    browser.choose(browser.field("type").get_by_label("Type"), "generic")
    browser.tab("YAML")
    browser.sees(UNQUOTED, ".notices")
    browser.tab("SQL")
    browser.tab("Form")
    browser.choose(browser.field("type").get_by_label("Type"), "web")
    browser.sees(UNQUOTED, '[data-key="payload"].invalid')
    browser.sees("{{ unclosed", '[data-key="endpoint"].invalid')
    expect(name).to_have_value("other")
    browser.fill("endpoint", "https://example.com")
    browser.press("Save")
    browser.sees("payload:", ".toast")
    assert file.read_text() == JOB

    name.fill("words")
    browser.fill("variables.words.test_value", "[a]")
    browser.tab("YAML")
    browser.press("Discard this text")
    browser.save()
    renamed = JOB.replace("  text: {", "  words: {")
    assert file.read_text() == renamed.replace("hi}", '"[a]"}')

    page.get_by_label("Source").fill("type: [unclosed")
    browser.tab("Form")
    browser.press("Edit the YAML")
    browser.sees("type: [unclosed", ".code.fills")


def test_a_pipelines_mistakes_stay_in_its_panel_and_its_yaml(browser, site):
    text = "tasks:\n  # Goes.\n  one: {sql: SELECT 1}\n  # Stays.\n  two: {job: a_greeting}\n"
    file = site.write("pipelines/typed.yml", text)
    browser.open("pipelines?name=typed")
    browser.fill("schedule", "whenever")
    browser.task("two").click()
    browser.fill("tasks.two.bind", UNQUOTED)
    browser.task("one").click()
    browser.sees("SELECT 1", '[data-key="tasks.one.sql"]')
    browser.fill("tasks.one.sql", "")
    browser.press("Back to the schedule")
    expect(browser.field("schedule").get_by_role("textbox")).to_have_value("whenever")
    browser.fill("schedule", "")
    browser.tab("YAML")
    browser.tab("Canvas")
    browser.task("one").click()
    expect(browser.field("tasks.one.sql")).to_be_visible()
    browser.press("Remove the task")
    browser.task("two").click()
    browser.press("Rename the task")
    browser.page.get_by_role("dialog").get_by_label("Name").fill("greet")
    browser.answer("Rename")
    browser.sees(UNQUOTED, '[data-key="tasks.greet.bind"].invalid')
    browser.fill("tasks.greet.bind", "")
    browser.save()
    assert file.read_text() == "tasks:\n  # Stays.\n  greet: {job: a_greeting}\n"

    browser.tab("YAML")
    browser.page.get_by_label("Source").fill("tasks: [unclosed")
    browser.tab("Canvas")
    browser.press("Edit the YAML")
    browser.sees("tasks: [unclosed", ".code.fills")


def test_shared_files_keep_a_mistake_and_say_who_uses_them(browser, site):
    page = browser.page
    site.write("macros/a.j2", "{% macro greet(name) %}From a{% endmacro %}")
    site.write("macros/z.j2", "{% macro greet(name) %}From z{% endmacro %}")
    site.write("functions/f.py", "def f():\n    return 1\n")
    site.write("pipelines/load.sql", "SELECT 1")
    site.write("pipelines/loads.yml", "tasks: {load: {sql_file: pipelines/load.sql}}")
    site.job("user", "{type: generic, macros: [a], output: \"{{ greet('x') }}\"}")
    browser.open("macros?name=macros/a.j2")
    browser.press("Render")
    browser.sees("From a", ".outcome")
    browser.menu("Remove")
    browser.sees("a is used by user", ".toast")
    for name, other, mistake in (
        ("a", "f", "{% if"),
        ("f", "load", "def ("),
        ("load", "a", "{{ ("),
    ):
        expect(page.get_by_role("heading")).to_have_text(name)
        page.get_by_label("Source").fill(mistake)
        browser.sees("Line 1", ".notices")
        browser.pick(other)
        browser.answer("Cancel")
        browser.sees(mistake, ".code.fills")
        browser.pick(other)
        browser.answer("Discard")

    site.write("pipelines/load.sql", "SELECT {{ (")
    browser.open("pipelines?name=loads")
    browser.sees("has a problem", "[aria-label='task load']")
    browser.task("load").click()
    page.get_by_role("link", name="Edit the SQL file").click()
    page.get_by_label("Source").fill("SELECT 2")
    expect(browser.button("Discard")).to_be_visible()
    browser.save()
    assert text_of(site, "pipelines/load.sql") == "SELECT 2"


def test_typed_credentials_go_to_the_env_file(browser, site):
    page = browser.page
    browser.open("jobs?name=missing")
    browser.sees("There is no job")
    browser.press("New job")
    browser.name_in_dialog("keyed")
    page.get_by_role("dialog").get_by_label("Endpoint").fill("https://example.com/?api_key=k-1234")
    browser.answer("Create")
    browser.sees("Declared the secret keyed_api_key. Its value is in .env.")
    browser.choose(browser.field("auth").get_by_label("Auth"), "bearer")
    browser.fill("auth.token", "t-5678")
    browser.press("Add a secret")
    browser.name_in_dialog("extra")
    page.get_by_role("dialog").get_by_label("Value").fill("e-9012")
    browser.answer("Add")
    browser.save()
    browser.sees("{{ _secrets.token }}", '[data-key="auth.token"]')
    for value in ("k-1234", "t-5678", "e-9012"):
        assert f"={value}\n" in text_of(site, ".env")
        assert value not in text_of(site, "jobs/keyed.yml") + text_of(site, "snoweaver.yml")
    assert site.cli("check").code == 0
