// The site on a phone, and on paper.
import assert from "node:assert/strict";
import test from "node:test";
import { open, site } from "./support.js";

const PHONE = { viewport: { width: 375, height: 740 } };
/** What the margins leave of an A4 page, in CSS pixels. */
const PAPER = { width: 688, height: 1001 };

test("on a phone, a chart's text is legible and whole, with a title and a key", async (t) => {
  const page = await open(t, `${site}/performance.html`, PHONE);
  const charts = await page.$$eval("main > svg", (all) =>
    all.map((chart) =>
      Array.from(chart.querySelectorAll("text"), (text) => ({
        words: text.textContent,
        size: parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a,
        fits: text.getBoundingClientRect().right <= chart.getBoundingClientRect().right,
      })),
    ),
  );
  assert.ok(charts.length >= 10);
  assert.deepEqual(charts.flat().filter(({ size, fits }) => size < 12 || !fits), []);
  const [title, , ...key] = charts[0].slice(0, 4).map(({ words }) => words);
  assert.deepEqual([title, key], ["Block scope", ["txbarrier", "others"]]);
});

test("a table says when it scrolls, and only then", async (t) => {
  const page = await open(t, `${site}/scopes.html`, PHONE);
  const signIs = (shown) =>
    page.waitForFunction((shown) => {
      const sign = getComputedStyle(document.querySelector(".table-wrapper"), "::before").content;
      return sign.includes("Scroll sideways") === shown;
    }, shown);
  await signIs(true);
  await page.setViewportSize({ width: 1400, height: 900 });
  await signIs(false);
});

test("so do the outcomes of a litmus test", async (t) => {
  const page = await open(t, `${site}/litmus.html`, PHONE);
  await page.waitForFunction(() =>
    getComputedStyle(document.querySelector(".counts"), "::before").content.includes("Scroll sideways"),
  );
});

/** The start of each table that is wider than its box, and of each cell that is narrower than its contents. */
const overflowing = (page) =>
  page.$$eval("main :is(.table-wrapper, .table-wrapper td, .table-wrapper th)", (all) =>
    all.filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.textContent.slice(0, 60)),
  );

test("on a phone, a table of text becomes labelled rows", async (t) => {
  const page = await open(t, `${site}/names.html`, PHONE);
  assert.deepEqual(await overflowing(page), []);
  const cells = await page.locator("tr", { hasText: "barrier_arrive_tx" }).locator("td").evaluateAll((all) =>
    all.map((cell) => ({ label: getComputedStyle(cell, "::before").content, isWide: cell.offsetWidth > 300 })),
  );
  assert.deepEqual(cells, ["Name", "In the crate", "Rule"].map((label) => ({ label: `"${label}"`, isWide: true })));
});

async function openPrinted(t) {
  const page = await open(t, "about:blank", { viewport: PAPER });
  await page.addInitScript(() => (window.print = () => {}));
  await page.emulateMedia({ media: "print" });
  await page.goto(`${site}/print.html`, { timeout: 120_000 });
  return page;
}

test("on a desktop, the widest tables fit", async (t) => {
  const page = await open(t, `${site}/names.html`);
  assert.deepEqual(await overflowing(page), []);
  await page.goto(`${site}/rule-matrix.html`);
  assert.deepEqual(await overflowing(page), []);
});

test("print has contents, cuts nothing off, and keeps each caption with its code", async (t) => {
  const page = await openPrinted(t);
  const contents = await page.$$eval(".contents a", (all) => all.map((a) => a.getAttribute("href")));
  assert.ok(contents.length > 30);
  assert.deepEqual(contents, await page.$$eval("main > h1", (all) => all.map((title) => `#${title.id}`)));
  assert.equal(await page.locator("#phases").textContent(), "1. Phases");

  const cutOff = await page.$$eval("main :is(.table-wrapper, .matrix td, pre, pre > code)", (all) =>
    all.filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.textContent.slice(0, 80)),
  );
  assert.deepEqual(cutOff, []);

  // A script cannot see pages. Columns of a page's size are broken by the same rules, except that
  // they never break a box that clips.
  const columns = `main { columns: ${PAPER.width}px; column-fill: auto; height: ${PAPER.height}px }`;
  await page.addStyleTag({ content: `${columns} main figure { overflow: visible !important }` });
  const gaps = await page.$$eval("main figure:not([hidden])", (all) =>
    all.map((figure) => {
      const firstLetter = new Range();
      firstLetter.selectNodeContents(figure.querySelector("pre > code"));
      const caption = figure.querySelector("figcaption").getBoundingClientRect();
      return { left: caption.left, gap: firstLetter.getClientRects()[0].left - caption.left };
    }),
  );
  assert.ok(gaps.at(-1).left > 100 * PAPER.width);
  assert.deepEqual(gaps.filter(({ gap }) => gap > PAPER.width / 2), []);
});
