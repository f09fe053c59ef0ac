"""The job form's bases, short forms and tables."""

from playwright.sync_api import expect

from tests.console.pages.site import text_of

BASE = """\
type: web
endpoint: "{{ _proj.api }}"
variables: {day: {type: text, default: today}}
params: {day: "{{ _vars.day }}"}
timeout: 20
"""


def test_a_job_shows_what_it_inherits_and_writes_only_what_differs(browser, site):
    page = browser.page
    site.write("bases/desk.yml", BASE)
    browser.open("jobs?name=a_greeting")
    browser.press("New job")
    browser.name_in_dialog("tickets")
    browser.choose(page.get_by_role("dialog").get_by_label("Base", exact=True), "desk")
    page.get_by_role("dialog").get_by_label("Endpoint").fill("/tickets")
    browser.answer("Create")
    browser.sees("/tickets?day=today", ".request-line")
    browser.sees("from desk", '[data-key="timeout"]')
    browser.fill("timeout", "5")
    browser.fill("variables.day.default", "never")
    browser.field("timeout").get_by_role("button", name="Reset to desk").click()
    expect(browser.field("timeout").get_by_role("textbox")).to_have_value("20")
    browser.save()
    assert text_of(site, "jobs/tickets.yml").partition("\n")[2] == (
        "extends: desk\nendpoint: /tickets\nvariables:\n  day:\n    default: never\n"
    )

    browser.open("macros?name=bases/desk.yml")
    browser.sees("Used by 1 job", ".picker")
    browser.fill("timeout", "soon")
    browser.sees("number", '[data-key="timeout"] .field-error')
    browser.tab("YAML")
    browser.tab("Form")
    expect(browser.field("timeout").get_by_role("textbox")).to_have_value("soon")
    browser.fill("timeout", "30")
    browser.save()
    assert text_of(site, "bases/desk.yml") == BASE.replace("20", "30")
