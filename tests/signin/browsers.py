"""Users at a browser: a real one, and a quick one that only submits forms."""

import os
import re
import shutil
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import httpx2
import pytest
from bs4 import BeautifulSoup
from playwright.async_api import async_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@asynccontextmanager
async def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome") or missing("Chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=QUIET)
        page = await browser.new_page()
        # A forge that was built without its styles and scripts is slow to say so.
        await page.route(re.compile("/assets/"), lambda route: route.abort())
        yield page
        await browser.close()


async def agree_on_forge(page, account, button="#authorize-app"):
    await page.locator("[name=user_name]").fill(account.login)
    await page.locator("[name=password]").fill(account.password)
    await page.locator("[name=password]").press("Enter")
    await page.locator(button).click()


async def agree_on_redmine(page, login, password):
    await page.locator("#username").fill(login)
    await page.locator("#password").fill(password)
    await page.locator("#password").press("Enter")
    await page.get_by_role("button", name="Authorize").click()


class Forms:
    """It stops at the client's own address, where nothing listens."""

    def __init__(self, client_address):
        self.http, self.client_address, self.answer = httpx2.Client(trust_env=False, timeout=120), client_address, None

    def open(self, url, method="GET", **options):
        self.answer = self.http.request(method, url, **options)
        if self.answer.next_request and not self.location.startswith(self.client_address):
            self.open(self.answer.next_request.url)
        return self

    @property
    def location(self):
        return self.answer.headers["location"]

    def find(self, selector):
        return BeautifulSoup(self.answer.text, "html.parser").select_one(selector)

    def form_of(self, selector, **typed):
        """The address and the fields that pressing that control would send."""
        control = self.find(selector)
        assert control, self.answer.text
        form = control.find_parent("form")
        fields = {
            one["name"]: one.get("value", "") for one in [*form.select("input[name]"), control] if one.get("name")
        }
        return urljoin(str(self.answer.url), form["action"]), fields | typed

    def press(self, selector, **typed):
        url, fields = self.form_of(selector, **typed)
        return self.open(url, "POST", data=fields)

    def revoke_on_forge(self, url):
        page = self.open(f"{url}/user/settings/applications").answer.text
        path = re.search(r'[^"]*/applications/oauth2/\d+/revoke/\d+', page)[0]
        csrf = self.http.cookies.get("_csrf", "")
        self.http.post(urljoin(url, path), data={"_csrf": csrf}).raise_for_status()
        return self

    def agree_on_forge(self, account):
        if self.find("[name=user_name]"):
            self.press("[name=user_name]", user_name=account.login, password=account.password)
        return self.press("#authorize-app") if self.find("#authorize-app") else self
