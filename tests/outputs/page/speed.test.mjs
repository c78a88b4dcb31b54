// The page stays quick at the limits. The bounds leave room for a busy machine; the figures are printed.

import assert from "node:assert/strict";
import { click, onPage, row, selectedRow, selection } from "./browser.mjs";

const [MOST_TO_OPEN_MS, MOST_TO_RESPOND_MS] = [10_000, 1000];

/**
 * Prints and bounds the time to open, and the median time for the page to do each action and lay itself out.
 * @param {import("./browser.mjs").Page} page @param {import("node:test").TestContext} context
 * @param {Record<string, string[]>} actions Each is taken in turn: a selector to click, a `key:` on the timeline or `text:` to search for.
 */
async function measure(page, context, actions) {
  const opened = await page.evaluate(() => performance.now());
  context.diagnostic(`opens in ${opened.toFixed(0)} ms`);
  assert.ok(opened < MOST_TO_OPEN_MS);
  for (const [name, steps] of Object.entries(actions)) {
    const median = await page.evaluate(async (steps) => {
      const frame = () => new Promise(requestAnimationFrame);
      const find = (/** @type {string} */ selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));
      const times = [];
      for (const step of [...steps, ...steps, ...steps]) {
        await frame();
        const [start, [kind, value]] = [performance.now(), step.split(":")];
        if (kind === "key") find("#chart").dispatchEvent(new KeyboardEvent("keydown", { key: value }));
        else if (kind === "text") Object.assign(find("#search"), { value }).dispatchEvent(new Event("input"));
        else find(step).click();
        await frame();
        times.push(performance.now() - start);
      }
      return times.sort((a, b) => a - b)[times.length >> 1];
    }, steps);
    context.diagnostic(`${name}: ${median.toFixed(0)} ms`);
    assert.ok(median < MOST_TO_RESPOND_MS, `${name} takes ${median} ms`);
  }
}

onPage("a full timeline", "full", async (page, context) => {
  assert.ok(await page.$eval("canvas", (canvas) => Reflect.get(canvas, "boxes")) < 10_000, "a pixel is drawn once");
  await measure(page, context, {
    "draw all of it": ["#zoom-all"],
    "select a span": ["key:ArrowRight"],
    "search": ["text:layer_3", "text:"],
  });
  await row(page, "step").dblclick();
  assert.match(await selection(page), /of 25,000/);
});

onPage("a tree of over 10,000 rows", "large", async (page, context) => {
  await measure(page, context, {
    "unfold all": ["#unfold-all"],
    "sort": ["th:nth-child(3) button", "th:first-child button"],
    "search": ["text:op", "text:op_7"],
    "change view": ["#views button:nth-child(2)", "#views button:first-child"],
  });
  await page.getByRole("searchbox").fill("");
  await click(page, "Unfold all");
  assert.ok(Number(await page.getByRole("treegrid").getAttribute("aria-rowcount")) > 10_000);
  assert.ok(await page.locator("tr").count() < 200, "only the rows in view are elements");
  await page.getByRole("treegrid").press("End");
  assert.equal(await selectedRow(page), "· kernel_99");
});
