"""Every dialog can be left by its button and by Escape, with nothing changed."""

from playwright.sync_api import expect

from snoweaver.demo.ssh_server import serve_ssh
from tests.console.pages.site import slow_may_end, text_of

PIPELINE = "schedule: 1 HOUR\ntasks: {one: {sql: SELECT 1}}\n"


def contents(site):
    paths = (path for path in site.root.rglob("*") if ".snoweaver" not in path.parts)
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_the_dialogs_of_jobs_and_shared_files(browser, site):
    site.job("doomed", "{type: web, endpoint: 'https://example.com', secrets: {pin: pin}}")
    site.job("damaged", "type: [")
    site.write("macros/unused.j2", "{% macro unused() %}{% endmacro %}")
    before = contents(site)
    browser.open("macros")
    browser.leave_both_ways(lambda: browser.press("New"))
    browser.leave_both_ways(lambda: browser.menu("Remove"))
    browser.open("jobs?name=doomed")
    browser.leave_both_ways(lambda: browser.press("1 problem"), "Close")
    for name in ("New job", "Add a secret"):
        browser.leave_both_ways(lambda name=name: browser.press(name))
    for name in ("Copy", "Rename", "Remove"):
        browser.leave_both_ways(lambda name=name: browser.menu(name))
    browser.fill("description", "Unsaved")
    expect(browser.button("Discard")).to_be_visible()
    browser.leave_both_ways(lambda: browser.pick("a_greeting"))
    expect(browser.field("description").get_by_role("textbox")).to_have_value("Unsaved")
    assert contents(site) == before

    browser.menu("Remove")
    browser.answer("Remove")
    browser.sees("Removed doomed")


def test_the_dialogs_of_pipelines(browser, site):
    slow_may_end.clear()
    site.job("slow", '{type: web, endpoint: "{{ _proj.api }}/slow", timeout: 200}')
    site.write("pipelines/asked.yml", PIPELINE.replace("}}", "}, wait: {job: slow, after: one}}"))
    before = contents(site)
    browser.open("pipelines?name=asked")
    for name in ("New pipeline", "Add task", "Add a step when a run fails"):
        browser.leave_both_ways(lambda name=name: browser.press(name))
    for name in ("Copy", "Rename", "Remove"):
        browser.leave_both_ways(lambda name=name: browser.menu(name))
    browser.task("one").click()
    browser.leave_both_ways(lambda: browser.press("Rename the task"))
    browser.press("Run now")
    try:
        expect(browser.task("wait")).to_have_attribute("data-state", "running")
        browser.leave_both_ways(lambda: browser.press("Details of one"), "Close")
        browser.leave_both_ways(lambda: browser.press("Stop the run"))
        expect(browser.task("wait")).to_have_attribute("data-state", "running")
        browser.press("Stop the run")
        browser.answer("Stop")
        browser.sees("cancelled", ".run")
    finally:
        slow_may_end.set()
    browser.press("Retry failed tasks")
    browser.sees("succeeded", ".run")
    assert contents(site) == before

    browser.menu("Copy")
    browser.answer("Copy")
    browser.sees("asked_copy", ".pipeline-choice")
    browser.menu("Rename")
    browser.page.get_by_role("dialog").get_by_label("Name").fill("renamed")
    browser.answer("Rename")
    assert text_of(site, "pipelines/renamed.yml") == text_of(site, "pipelines/asked.yml")
    assert not (site.root / "pipelines/asked_copy.yml").exists()


def test_the_dialogs_of_files_and_deploy(browser, site):
    site.write("stage_assets/owned.csv", "a\n")
    assert site.cli("stage", "put", site.write("kept.txt", "x"), "kept.txt").code == 0
    site.job("not_deployed", "{type: generic, output: x}")
    browser.open("deploy")
    browser.leave_both_ways(lambda: browser.press("Deploy to local"))
    assert site.cli("plan", "--target", "local", "--format", "json").json != []
    browser.press("Deploy to local")
    browser.answer("Deploy")
    browser.sees("Deployed 1 change")

    browser.open("files")
    browser.leave_both_ways(lambda: browser.press("Remove kept.txt"))
    browser.leave_both_ways(lambda: browser.press("Upload"))
    browser.upload("owned.csv")
    browser.sees("comes from stage_assets/owned.csv", "[role=dialog]")
    browser.answer("Cancel")
    browser.upload('cafe\N{COMBINING ACUTE ACCENT} "1".txt')
    browser.page.get_by_label("Search files").fill("caf\N{LATIN SMALL LETTER E WITH ACUTE}")
    browser.sees("1 file,", ".foot")
    browser.sees('"1".txt', "tbody")


def test_a_host_key_is_pinned_only_once_it_is_confirmed(browser, site):
    with serve_ssh() as server:
        browser.open("jobs?name=a_greeting")
        browser.press("New job")
        dialog = browser.page.get_by_role("dialog")
        browser.name_in_dialog("remote")
        browser.choose(dialog.get_by_label("Type"), "ssh")
        dialog.get_by_label("Server").fill("127.0.0.1")
        dialog.get_by_label("Command").fill("true")
        browser.answer("Create")
        browser.sees("Press Fetch the host key", '[data-key="host_key"]')
        browser.fill("port", server["SAMPLE_SSH_PORT"])
        browser.leave_both_ways(lambda: browser.press("Fetch the host key"))
        expect(browser.field("host_key").get_by_role("textbox")).to_have_value("")
        browser.press("Fetch the host key")
        browser.answer("Trust this key")
        browser.save()
    assert site.cli("check").code == 0
    assert "host_key: ssh-" in text_of(site, "jobs/remote.yml")
