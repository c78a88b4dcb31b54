// Opens pages in headless Chromium and reads them as a person would. CHROMIUM names another browser.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { PAGES } from "./folders.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {{ text: string, x: number, y: number }} Label */

const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
after(() => browser.close());

/** Keeps the text of the canvas's last frame in its `labels`, and counts its `boxes`. Each frame begins by scaling. */
function watchCanvas() {
  const pen = CanvasRenderingContext2D.prototype;
  const { scale, fillRect, fillText } = pen;
  pen.scale = function (...factors) {
    Object.assign(this.canvas, { labels: [], boxes: 0 });
    scale.apply(this, factors);
  };
  pen.fillRect = function (...box) {
    Reflect.set(this.canvas, "boxes", Reflect.get(this.canvas, "boxes") + 1);
    fillRect.apply(this, box);
  };
  pen.fillText = function (text, x, y, room) {
    Reflect.get(this.canvas, "labels").push({ text, x, y });
    fillText.call(this, text, x, y, room);
  };
}

/**
 * A test on a fresh page, which also fails on any error, message, dialog or request.
 * @param {string} name @param {string} file @param {(page: Page, context: import("node:test").TestContext) => Promise<void>} check
 */
export function onPage(name, file, check, width = 1280) {
  test(name, async (context) => {
    const page = await browser.newPage({ viewport: { width, height: 1200 } });
    context.after(() => page.close());
    page.setDefaultTimeout(15_000);
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => faults.push(message.text()));
    page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push(dialog.message())));
    page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));
    await page.addInitScript(watchCanvas);
    await page.goto(pathToFileURL(join(PAGES, `${file}.html`)).href);
    await drawn(page);
    assert.deepEqual(faults, []);
    await check(page, context);
    assert.deepEqual(faults, []);
  });
}

/** Waits two frames, since a scroll is reported in one and drawn by the next. @param {Page} page */
export const drawn = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

/** @param {Page} page @param {string | RegExp} name */
export const click = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

/** @param {Page} page @param {string[]} keys */
export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await drawn(page);
}

/** The cells of each row that is drawn. @param {Page} page */
export const rows = (page) => page.$$eval("tbody tr[id]", (lines) => lines.map((line) => [...line.children].map((cell) => cell.textContent)));

/** @param {Page} page */
export const titles = async (page) => (await rows(page)).map(([title]) => title);

/** @param {Page} page @param {string} title */
export const row = (page, title) => page.locator("tbody tr[id]", { hasText: title }).first();

/** @param {Page} page */
export const selectedRow = (page) => page.locator("[aria-selected=true] .name").textContent();

/** What the page says of the selected span. @param {Page} page */
export const selection = (page) => page.locator("#selection").innerText();

/** The timeline's text, with its place in the window. @param {Page} page @returns {Promise<Label[]>} */
export async function labels(page) {
  await drawn(page);
  return page.$eval("canvas", (canvas) => {
    const { left, top } = canvas.getBoundingClientRect();
    return Reflect.get(canvas, "labels").map((/** @type {Label} */ { text, x, y }) => ({ text, x: left + x, y: top + y }));
  });
}

/** @param {Page} page */
export const trackNames = async (page) => (await labels(page)).map(({ text }) => text).filter((text) => text.includes(" · "));
