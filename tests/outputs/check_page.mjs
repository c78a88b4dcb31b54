// Uses an .html output in headless Chromium, and saves light and dark screenshots beside it.
// Usage: node check_page.mjs PAGE.html (after `npm install` here; CHROMIUM names another browser)

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const file = process.argv[2];
const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
const nextFrame = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));

async function checkTable(page) {
  const callsOfRoots = () => page.$$eval("tr.function", (rows) => rows
    .filter((row) => row.cells[0].style.paddingLeft === rows[0].cells[0].style.paddingLeft)
    .map((row) => Number(row.cells[1].textContent.replaceAll(",", ""))));
  const rows = await page.locator("tr.function, tr.part").count();
  assert.equal(rows, await page.evaluate(() => data.rows.length));
  for (const sign of [-1, 1]) {
    await page.getByRole("button", { name: /^calls/ }).first().click();
    const calls = await callsOfRoots();
    assert.deepEqual(calls, calls.toSorted((a, b) => sign * (a - b)));
    assert.equal(await page.locator("tr.function, tr.part").count(), rows);
  }
  assert.ok(await page.locator("tr.details rect").count() > 0, "the first function's distribution is drawn");
  await page.locator("[aria-expanded=true]").click();
  assert.equal(await page.locator("tr.details").count(), 0);
  assert.deepEqual(
    await page.locator("tr.function button").allTextContents().then((titles) => titles.sort()),
    await page.evaluate(() => data.rows.filter((row) => row.details).map((row) => row.title).sort()),
    "names are shown as text");
}

async function checkTimeline(page) {
  await page.locator("#gantt").scrollIntoViewIfNeeded();
  const frame = await page.evaluate(() => {
    const start = performance.now();
    for (let frames = 0; frames < 10; frames++) gantt.draw();
    return (performance.now() - start) / 10;
  });
  const { position, title, whole } = await page.evaluate(() => {
    const span = gantt.rows[1].spans.reduce((a, b) => (a[LENGTH] < b[LENGTH] ? b : a));
    const position = { x: gantt.x(span[START] + span[LENGTH] / 2), y: gantt.y(1) + ROW / 2 };
    return { position, title: data.titles[span[TITLE]], whole: gantt.length };
  });
  await page.locator("canvas").hover({ position });
  assert.ok((await page.locator("#tooltip").textContent()).startsWith(title));
  await page.click("#zoom-in");
  assert.equal(await page.evaluate(() => gantt.length), whole / 2);
  await page.click("#zoom-all");
  assert.equal(await page.evaluate(() => gantt.length), whole);
  return `, and a frame of the whole timeline takes ${frame.toFixed(1)} ms`;
}

for (const colorScheme of ["light", "dark"]) {
  const page = await browser.newPage({ colorScheme, viewport: { width: 1280, height: 900 } });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));
  const start = performance.now();
  await page.goto(pathToFileURL(file).href);
  await nextFrame(page);
  const opened = performance.now() - start;
  await page.screenshot({ path: `${file}.${colorScheme}.png`, fullPage: true });
  assert.deepEqual(faults, []);
  await checkTable(page);
  const timeline = await page.locator("#timeline").isVisible() ? await checkTimeline(page) : "";
  assert.deepEqual(faults, []);
  console.log(`${colorScheme}: it opens in ${opened.toFixed(0)} ms${timeline}`);
}
await browser.close();
