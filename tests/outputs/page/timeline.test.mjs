import assert from "node:assert/strict";
import { click, drawn, labels, onPage, press, row, selectedRow, selection, trackNames } from "./browser.mjs";
import { LONG_THREADS } from "./reports.mjs";

/** @typedef {import("./browser.mjs").Page} Page */

const SLOWEST = /^Mlp::run\nGPU time 2\.345678 ms on GPU 0: Made-up GPU · stream 14\n/;

/** @param {Page} page */
async function visitSlowestMlp(page) {
  await row(page, "Mlp::run").click();
  await click(page, "Slowest: 2.35 ms");
}

/** Where `text` is drawn in the track whose name ends so. @param {Page} page @param {string} track @param {string} text */
async function placeOf(page, track, text) {
  const all = await labels(page);
  const heading = all.find((label) => label.text.endsWith(track));
  const next = all.find((label) => heading && label.y > heading.y && label.text.includes(" · "));
  const found = all.find((label) => heading && label.text === text && label.y > heading.y && label.y < (next?.y ?? Infinity));
  assert.ok(found, `${text} is in view on ${track}`);
  return found;
}

onPage("a row leads to its slowest call, and the call back to its row", "model", async (page) => {
  await visitSlowestMlp(page);
  assert.match(await selection(page), SLOWEST);
  await placeOf(page, "stream 14", "Mlp::run");
  await click(page, "Fold all");
  await click(page, "Show its row");
  assert.equal(await selectedRow(page), "Mlp::run");
  await click(page, "First on the timeline");
  assert.match(await selection(page), /^Mlp::run \(warm-up\)\nGPU time[^]*1 of 164/);
});

onPage("a kernel's row leads to its slowest run past warm-up", "model", async (page) => {
  await row(page, "cutlass").dblclick();
  assert.match(await selection(page), /^cutlass_80_.* in Kernel\nGPU time 2\.325678 ms on .* kernels/);
});

onPage("a host call leads to its GPU span, though that is out of view", "model", async (page) => {
  await visitSlowestMlp(page);
  await click(page, "Host call: 10.000 µs");
  assert.match(await selection(page), /^Mlp::run\nHost time 10\.000 µs on host · main/);
  await assert.rejects(placeOf(page, "stream 14", "Mlp::run"));
  await click(page, "GPU span on stream 14: 2.345678 ms");
  assert.match(await selection(page), SLOWEST);
  await placeOf(page, "stream 14", "Mlp::run");
});

onPage("a click selects a span and a drag does not", "model", async (page) => {
  await visitSlowestMlp(page);
  const { x, y } = await placeOf(page, "stream 14", "Model::forward [decode]");
  await page.mouse.move(x + 5, y);
  await page.mouse.down();
  await page.mouse.move(x + 25, y);
  await page.mouse.up();
  assert.match(await selection(page), SLOWEST);
  await page.mouse.click(x + 30, y);
  assert.match(await selection(page), /^Model::forward/);
});

onPage("the keyboard alone reaches a span", "model", async (page) => {
  await page.getByRole("treegrid").focus();
  await press(page, "ArrowDown", "Enter");
  assert.match(await selection(page), SLOWEST);
  /** @type {[string, RegExp][]} */
  const steps = [
    ["]", /^Mlp::run[^]*108 of 164/], ["ArrowLeft", /^Attention::run/], ["ArrowDown", /^norm\nGPU/],
    ["g", /^norm\nHost/], ["ArrowUp", /^Attention::run\nHost/], ["Escape", /^$/], ["ArrowRight", /^Model::forward/],
  ];
  for (const [key, expected] of steps) {
    await press(page, key);
    assert.match(await selection(page), expected, key);
  }
});

onPage("a pin outlasts the selection and a reload", "model", async (page) => {
  await visitSlowestMlp(page);
  await press(page, "p", "ArrowRight");
  await page.reload();
  assert.match(await selection(page), /^Attention::run/);
  assert.match(await page.locator("#pins").innerText(), /starts 2\.345678 ms before the selection/);
  await click(page, "Mlp::run: GPU time 2.345678 ms");
  assert.match(await selection(page), SLOWEST);
  await click(page, "Unpin");
  assert.equal(await page.locator("#pins li").count(), 0);
});

onPage("the tooltip names its clock, and follows a pan under a still pointer", "model", async (page) => {
  await visitSlowestMlp(page);
  const { y } = await placeOf(page, "stream 14", "Mlp::run");
  await page.mouse.move(640, y);
  await drawn(page);
  const tooltip = page.locator("#tooltip");
  assert.match(await tooltip.innerText(), SLOWEST);
  await press(page, ...Array(3).fill("Shift+ArrowRight"));
  assert.match(await tooltip.innerText(), /^Attention::run\nGPU time/);
});

onPage("long names keep what tells them apart at 800 px", "odd-names", async (page) => {
  assert.deepEqual((await trackNames(page)).slice(0, 2), LONG_THREADS.map((name) => `host · ${name}`));
  const cut = (await labels(page)).map(({ text }) => text).filter((text) => /^Sharded.*….*layers \[\w+\]$/.test(text));
  assert.deepEqual(cut.map((text) => text.split(" ").at(-1)), ["[prefill]", "[decode]"]);
}, 800);

onPage("a search fades the spans that it does not find", "model", async (page) => {
  await visitSlowestMlp(page);
  const opacity = async () => {
    const { y } = await placeOf(page, "stream 14", "Mlp::run");
    return page.$eval("canvas", (canvas, y) => {
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy?.drawImage(canvas, -620, canvas.getBoundingClientRect().top - y);
      return copy?.getImageData(0, 0, 1, 1).data[3];
    }, y);
  };
  await page.locator("#search").fill("run");
  assert.equal(await opacity(), 255);
  await page.locator("#search").fill("layers attention");
  assert.ok(Number(await opacity()) < 100);
});
