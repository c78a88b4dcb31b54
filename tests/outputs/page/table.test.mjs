import assert from "node:assert/strict";
import { click, drawn, onPage, press, row, rows, selectedRow, titles } from "./browser.mjs";
import { GEMM, SHORT_GEMM } from "./reports.mjs";

const ROOTS = ["Model::forward [decode]", "upload", "pick_token"];

onPage("the triangle folds a row, and the rest of the row selects it", "model", async (page) => {
  await row(page, "Mlp::run").locator("td").nth(1).click();
  assert.match(await page.locator("#details").innerText(), /app::layers::Mlp::run/);
  const all = await titles(page);
  await row(page, ROOTS[0]).locator(".twisty").click();
  assert.deepEqual((await titles(page)).slice(0, 2), ROOTS.slice(0, 2));
  await click(page, "Fold all");
  assert.deepEqual(await titles(page), ROOTS);
  await click(page, "Unfold all");
  assert.deepEqual(await titles(page), all);
});

onPage("the keyboard walks and folds the tree", "model", async (page) => {
  await page.getByRole("treegrid").focus();
  await press(page, "ArrowLeft", "ArrowDown");
  assert.equal(await selectedRow(page), "upload");
  await press(page, "Home", "ArrowRight", "ArrowRight");
  assert.equal(await selectedRow(page), "Mlp::run");
});

onPage("sorting keeps each row under its caller", "model", async (page) => {
  const functions = async () => (await titles(page)).filter((title) => !/^[·(]/.test(title));
  await click(page, "gpu total");
  await click(page, "gpu total");
  assert.deepEqual(await functions(), ["pick_token", "upload", ROOTS[0], "Attention::run", "norm", "Mlp::run", "norm"]);
});

onPage("a search finds folded rows by their full names, and then restores the folds", "model", async (page) => {
  await click(page, "Fold all");
  await press(page, "/");
  await page.keyboard.insertText("LAYERS norm");
  assert.deepEqual(await titles(page), [ROOTS[0], "Mlp::run", "norm", "Attention::run", "norm"]);
  assert.equal(await page.locator("#matches").textContent(), "2 matches");
  await page.getByRole("searchbox").fill("no such thing");
  assert.equal(await page.locator("#no-rows").textContent(), "Nothing matches.");
  await page.getByRole("searchbox").fill("");
  assert.deepEqual(await titles(page), ROOTS);
});

onPage("self time is ranked over all callers", "model", async (page) => {
  await click(page, "Self time");
  const ranking = (await rows(page)).map((cells) => cells.slice(0, 3));
  assert.deepEqual(ranking.map(([title]) => title), ["Mlp::run", "Attention::run", "upload", "norm", "pick_token", ROOTS[0]]);
  assert.deepEqual([ranking[3], ranking[5]], [["norm", "320", "6.40 ms"], [ROOTS[0], "40", "2.00 ms"]]);
});

onPage("kernels are ranked, each with the functions that queued it", "model", async (page) => {
  await click(page, "Kernels");
  await row(page, "cutlass").locator(".twisty").click();
  assert.deepEqual((await rows(page)).slice(0, 3).map((cells) => cells.slice(0, 3)), [
    [SHORT_GEMM, "320", "84.1 ms"],
    [`in ${ROOTS[0]} › Mlp::run`, "160", "68.1 ms"],
    [`in ${ROOTS[0]} › Attention::run`, "160", "16.0 ms"],
  ]);
  await row(page, "cutlass").click();
  assert.ok((await page.locator("body").innerText()).includes(GEMM), "its details give the full name");
});

for (const file of ["model", "host-only"]) {
  onPage(`every column of ${file} is explained`, file, async (page) => {
    await page.getByText("What the columns mean").click();
    for (const view of await page.locator("#views button").all()) {
      await view.click();
      const headings = (await page.locator("th").allTextContents()).slice(1);
      const explained = await page.locator("#columns dt:visible").allTextContents();
      assert.deepEqual(explained.sort(), headings.sort(), "each heading needs an entry in page.html");
      assert.equal(await page.locator("th button[title]").count(), headings.length);
    }
  });
}

onPage("a long tree starts folded", "large", async (page) => {
  assert.equal((await titles(page)).filter((title) => title.startsWith("stage")).length, 50);
});

onPage("the headings stay in view", "large", async (page) => {
  const heading = page.locator("th").first();
  const before = await heading.boundingBox();
  await click(page, "Unfold all");
  await page.locator("#table-box").evaluate((box) => box.scrollTo(0, 100_000));
  await drawn(page);
  assert.ok(!(await titles(page)).includes("stage_49"), "the first row has scrolled away");
  assert.deepEqual(await heading.boundingBox(), before);
});

for (const file of ["model", "odd-names"]) {
  onPage(`${file} fits 800 px`, file, async (page) => {
    const overflowing = await page.$$eval("html, #table-box, th, td", (all) => (
      all.filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.textContent.slice(0, 40))));
    assert.deepEqual(overflowing, []);
  }, 800);
}

onPage("a histogram's bars can be read against its scale", "model", async (page) => {
  await row(page, "Mlp::run").click();
  const chart = page.locator("figure", { hasText: "GPU time" }).locator("svg.steady");
  assert.deepEqual(await chart.locator("text.count").allTextContents(), ["0", "50", "100"]);
  const [top, base] = await Promise.all([2, 0].map((line) => chart.locator("line").nth(line).getAttribute("y1")));
  const bar = chart.locator("rect").first();
  const calls = parseInt(await bar.textContent() ?? "");
  assert.equal(Math.round(100 * Number(await bar.getAttribute("height")) / (Number(base) - Number(top))), calls);
  assert.match(await chart.locator("rect").last().textContent() ?? "", /^1 call from 2\.\d+ ms to 2\.\d+ ms/);
});
