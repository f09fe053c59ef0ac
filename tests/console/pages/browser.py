"""Chromium on a console, with a record of all that passes between them."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# Only a failing test waits this long.
PATIENCE_MS = int(os.environ.get("BROWSER_PATIENCE_MS", 60_000))
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Headless Chromium would still draw its address bar, in a process of its own. This list
    # replaces Playwright's, so it repeats those that keep the browser off the network.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "MediaRouter,DialMediaRouteProvider,Translate,CertificateTransparencyComponentUpdater,"
    "AvoidUnnecessaryBeforeUnloadCheckSync",
]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Browser:
    def __init__(self, context, console):
        self.context, self.console = context, console
        self.requests, self.received, self.errors = [], [], []
        context.on("request", lambda request: self.requests.append((request.method, request.url)))
        self.page = self.new_page()

    def new_page(self):
        page = self.context.new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("websocket", self._listen)
        return page

    def _listen(self, socket):
        self.requests.append(("GET", socket.url.replace("ws:", "http:", 1)))
        socket.on("framereceived", lambda frame: self.received.append(str(frame)))

    def open(self, path, page=None):
        self.received.append((page or self.page).goto(self.console.url(path)).text())

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def answer(self, name):
        """Press a dialog's button, and wait for the dialog to go."""
        dialog = self.page.get_by_role("dialog")
        dialog.get_by_role("button", name=name, exact=True).click()
        expect(dialog).to_have_count(0)

    def leave_both_ways(self, open_dialog, button="Cancel"):
        open_dialog()
        self.answer(button)
        open_dialog()
        dialog = self.page.get_by_role("dialog")
        # It hears Escape once it has the focus.
        expect(self.page.locator(".q-dialog:focus-within")).to_be_attached()
        # Playwright's `press` can deliver the key's release before its press.
        self.page.keyboard.down("Escape")
        self.page.keyboard.up("Escape")
        expect(dialog).to_have_count(0)

    def menu(self, item, opener="More actions"):
        self.press(opener)
        self.page.locator(".q-menu").get_by_text(item, exact=True).click()

    def upload(self, name):
        self.press("Upload")
        file = {"name": name, "mimeType": "text/plain", "buffer": b"new"}
        self.page.locator("input[type=file]").set_input_files(file)
        self.sees("1 file ready", "[role=dialog]")
        self.page.get_by_role("dialog").get_by_role("button", name="Upload", exact=True).click()

    def export(self, kind):
        with self.page.expect_download() as download:
            self.menu(kind, "Export")
        return download.value.path().read_text()

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()

    def pick(self, name):
        self.page.get_by_role("option", name=name, exact=True).click()

    def choose(self, control, option):
        control.locator("xpath=ancestor-or-self::label").click()
        self.page.locator(".q-menu").get_by_role("option", name=option, exact=True).click()
        self.wait_for_menus()

    def wait_for_menus(self):
        """A menu gives the focus back a moment after it vanishes, and would swallow typed text."""
        expect(self.page.locator("[id^=q-portal--menu]")).to_have_count(0)

    def name_in_dialog(self, name):
        """Waits for the dialog's autofocus, so that it cannot interrupt a later field."""
        field = self.page.get_by_role("dialog").get_by_label("Name", exact=True)
        self.wait_for_menus()
        expect(field).to_be_focused()
        field.fill(name)

    def field(self, key):
        return self.page.locator(f'[data-key="{key}"]')

    def fill(self, key, text):
        self.field(key).get_by_role("textbox").fill(text)

    def save(self):
        self.press("Save")
        expect(self.button("Discard")).to_be_hidden()

    def sees(self, text, within="body"):
        expect(self.page.locator(within).first).to_contain_text(text)

    def task(self, name):
        return self.button(f"task {name}")

    def drag(self, source, target):
        """Leaves the mouse button down."""
        self.task(source).locator(".port").hover()
        self.page.mouse.down()
        box = self.task(target).locator("rect").bounding_box()
        self.page.mouse.move(box["x"] + 40, box["y"] + 20, steps=2)


@contextmanager
def browsing(console):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        context = chromium.new_context(
            viewport={"width": 1366, "height": 768},
            reduced_motion="reduce",
            timezone_id="Asia/Tokyo",
        )
        context.set_default_timeout(PATIENCE_MS)
        yield Browser(context, console)
        chromium.close()
