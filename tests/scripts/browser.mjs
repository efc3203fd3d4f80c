// Uses a server's page in Chromium, as a person would. `tests/e2e/browser.rs` starts the server.
//
// Usage: browser.mjs ticket|hostile URL TOKEN MARKUP SCREENSHOTS

import assert from "node:assert/strict";
import { createServer } from "node:http";

import { launch } from "./chromium.mjs";

const [scenario, url, token, markup, screenshots] = process.argv.slice(2);
const DESKTOP = { width: 1100, height: 900 };
const PHONE = { width: 375, height: 740 };

const browser = await launch();
const context = await browser.newContext({ viewport: DESKTOP, locale: "en-GB", timezoneId: "UTC" });
context.setDefaultTimeout(60_000);
const page = await context.newPage();

// No script may fail or come from a role, the policy must block nothing, and nothing may be loaded from elsewhere.
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(url) || faults.push(`a request for ${request.url()}`));

const see = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();

/** Reaches a control with the Tab key alone. */
async function tabTo(role, name) {
  const control = page.getByRole(role, { name, exact: true }).first();
  await control.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await control.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`the keyboard can't reach the ${role} "${name}"`);
}

async function press(role, name) {
  await tabTo(role, name);
  await page.keyboard.press("Enter");
}

/** Takes the view in light, and in the dark at a phone's width, where it must not scroll sideways. */
async function photograph(name) {
  await page.screenshot({ path: `${screenshots}/${name}.png`, fullPage: true });
  await page.setViewportSize(PHONE);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.screenshot({ path: `${screenshots}/${name}-phone.png`, fullPage: true });
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= PHONE.width, `${name} is too wide`);
  await page.setViewportSize(DESKTOP);
  await page.emulateMedia({ colorScheme: "light" });
}

async function signIn(secret) {
  await tabTo("textbox", "Your token");
  await page.keyboard.type(secret);
  await page.keyboard.press("Enter");
}

async function ticket() {
  await page.goto(`${url}/runs`);
  await signIn("wrong");
  await see("missing, wrong or revoked");
  await photograph("sign-in");
  await signIn(token);
  await see("No runs yet");
  await press("link", "Inbox");
  await see("Nothing waits for you");

  await press("link", "New ticket");
  await tabTo("textbox", "What is to be done?");
  await page.keyboard.type("fine() charges on the last day of grace\n\nA book that is three days late should cost nothing.");
  await photograph("new-ticket");
  await press("button", "Submit");
  await page.waitForURL(/\/runs\/\d/);
  const runPage = page.url();

  // What is open and typed survives the updates of a live run.
  await see("working");
  await page.getByText("Tell the team something").click();
  await page.keyboard.press("Tab");
  await page.keyboard.type("Keep the name");
  const timeline = await page.locator("#section-tasks").getAttribute("data-version");
  await page.locator(`#section-tasks:not([data-version="${timeline}"])`).waitFor();
  await page.keyboard.type(" of the constant.");

  // Nothing is lost while the connection is, and the page catches up by itself.
  await context.setOffline(true);
  await see("The connection is lost");
  await press("button", "Send");
  await see("may not have been sent");
  await context.setOffline(false);
  await page.locator("#connection:empty").waitFor({ state: "attached" });
  await press("button", "Send");
  await see("Sent.");
  await context.setOffline(true);
  await see("The connection is lost");
  const ask = { headers: { authorization: `Bearer ${token}` } };
  const status = async () => (await (await fetch(runPage.replace("/runs/", "/v1/runs/"), ask)).json()).status;
  while ((await status()) === "running") await page.waitForTimeout(200);
  await context.setOffline(false);
  await see("Question q1");
  await see("Keep the name of the constant.");

  await page.reload();
  await see("Nothing imports this yet.");
  await photograph("run");
  await press("link", "Inbox 1");
  for (const text of ["dependencies.python-dateutil", "was charged for", "Nothing imports this yet.", "+    if late <= GRACE_DAYS", "passed, 0 failed"]) await see(text);
  await tabTo("textbox", "A note for the team, if you like");
  await page.keyboard.type("We need it next week.");
  await photograph("inbox");
  await press("button", "allow");
  await see("Nothing waits for you");

  await press("link", "Runs");
  await page.locator(".runs .badge", { hasText: "achieved" }).waitFor();
  await photograph("runs");
  await press("link", "fine() charges on the last day of grace");
  await see("@kim, for dependencies");
  await press("link", "Team");
  await see("A role can call no other tool");
  await photograph("team");
  await press("button", "Sign out");
  await see("Your token");
  await page.goto(runPage);
  await see("Your token");
}

async function hostile() {
  await page.goto(url);
  await signIn(token);
  await see("asks:");
  const run = await page.locator(".card h2 a").getAttribute("href");
  for (const [path, times] of [["/", 6], [run, 12], ["/runs", 1], [`${run}/patch`, 2], [`/runs/new?like=${run.slice(6)}`, 2]]) {
    await page.goto(url + path);
    const text = await page.evaluate(() => document.body.textContent);
    assert.ok(text.split(markup.slice(0, 28)).length > times, `${path} lacks the text:\n${text}`);
    assert.equal(await page.locator("body img, body script").count(), 0, path);
  }
  await page.goto(`${url}/runs?search=${encodeURIComponent(`">${markup}`)}`);
  assert.equal(await page.locator("body img, body script").count(), 0);

  // Another port is the same site for cookies, so the browser does send the session.
  const elsewhere = createServer((_, response) => {
    response.setHeader("content-type", "text/html");
    response.end(`<form method="post" action="${url}${run}/cancel"><button>Win</button></form><iframe src="${url}/"></iframe>`);
  }).listen(0, "127.0.0.1");
  await new Promise((resolve) => elsewhere.once("listening", resolve));
  const other = await context.newPage();
  await other.goto(`http://127.0.0.1:${elsewhere.address().port}/`);
  assert.equal(await other.frameLocator("iframe").getByText("Inbox").count(), 0, "the page can be framed");
  const tryToRead = (address) => fetch(address, { credentials: "include" }).then((response) => response.text(), () => null);
  assert.equal(await other.evaluate(tryToRead, url + run), null, "another site can read a page");
  await other.getByText("Win").click();
  await other.getByText("came from another site").waitFor();
  elsewhere.closeAllConnections();
  elsewhere.close();
}

try {
  await { ticket, hostile }[scenario]();
  assert.deepEqual(faults, []);
} catch (error) {
  await page.screenshot({ path: `${screenshots}/${scenario}-failed.png`, fullPage: true });
  throw error;
} finally {
  await browser.close();
}
