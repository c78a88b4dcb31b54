// Each kind of report makes a page that works, and that says what it lacks.

import assert from "node:assert/strict";
import { join } from "node:path";
import { click, drawn, onPage, press, row, selection, titles, trackNames } from "./browser.mjs";
import { PAGES } from "./folders.mjs";
import { MARKUP } from "./reports.mjs";

for (const file of ["model", "odd-names", "host-only", "merged", "two-gpus", "graph"]) {
  onPage(`every row of ${file} opens`, file, async (page) => {
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      await page.emulateMedia({ colorScheme });
      await drawn(page);
      await page.screenshot({ path: join(PAGES, `${file}.${colorScheme}.png`), fullPage: true });
    }
    for (const view of await page.locator("#views button").all()) {
      await view.click();
      await click(page, "Unfold all");
      assert.ok((await titles(page)).length > 0);
      await page.getByRole("treegrid").focus();
      for (const title of await titles(page)) {
        const panel = await page.locator("#details").innerHTML();
        assert.doesNotMatch(panel, /^$|NaN|Infinity|undefined/, title);
        assert.ok(panel.split("<svg").slice(1).every((chart) => chart.includes("<rect")), `${title} has bars`);
        await page.keyboard.press("ArrowDown");
      }
    }
  });
}

onPage("names stay text", "odd-names", async (page) => {
  await row(page, "img").dblclick();
  await press(page, "p");
  for (const place of ["tbody", "#details", "#selection", "#pins"]) {
    assert.ok((await page.locator(place).textContent())?.includes(MARKUP.slice(-25)), place);
  }
  assert.equal(await page.locator("img").count(), 0);
});

onPage("a host-only report never speaks of GPU time", "host-only", async (page) => {
  await row(page, "double").dblclick();
  assert.match(await selection(page), /^double\nHost time/);
  assert.deepEqual(await page.locator("#views button").allTextContents(), ["Call tree", "Self time"]);
  await click(page, "Self time");
  assert.doesNotMatch(await page.locator("#figures").innerText(), /gpu/i);
});

onPage("a merged report says why it has no timeline", "merged", async (page) => {
  assert.match(await page.locator("body").innerText(), /2 processes[^]*has no timeline[^]*slowest: pid/);
  assert.ok(await page.locator("#timeline").isHidden());
  assert.equal(await page.locator("#details button").count(), 0);
});

onPage("each GPU has its own tracks", "two-gpus", async (page) => {
  const tracks = (await trackNames(page)).filter((name) => !name.includes("kernels"));
  assert.deepEqual(tracks.map((name) => name.split(/:| ·/)[0]), ["host", "GPU 0", "GPU 1"]);
  await row(page, "visit [1]").dblclick();
  assert.match(await selection(page), /on GPU 1/);
});

onPage("replays are on their launcher's track, and have no host call", "graph", async (page) => {
  assert.equal((await trackNames(page)).filter((name) => /stream \d+( \(\d\))?$/.test(name)).length, 1);
  await row(page, "layer [outer]").dblclick();
  assert.match(await selection(page), /in a graph replay/);
  assert.doesNotMatch(await selection(page), /Host call/);
});

onPage("a cut-off report says what is missing", "cut-off", async (page) => {
  assert.match(await page.locator("#timeline").innerText(), /Cut off: 1,234 later spans/);
  await row(page, "Mlp::run").click();
  assert.match(await page.locator("#details").innerText(), /The slowest of all, 2\.35 ms, is not on the timeline/);
});
