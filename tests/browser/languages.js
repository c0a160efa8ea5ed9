// The tabs that choose between Rust and CUDA C++.
import assert from "node:assert/strict";
import test from "node:test";
import { open, site } from "./support.js";

/** The languages in which the page shows the examples that have two. */
const shown = (page) =>
  page.locator(".languages > .example:visible").evaluateAll((all) => [...new Set(all.map((it) => it.dataset.language))]);

test("a tab chooses the language of every example, and is remembered", async (t) => {
  const page = await open(t, `${site}/phases.html`);
  assert.deepEqual(await shown(page), ["rust"]);
  const tab = page.getByRole("tab", { name: "CUDA C++" }).nth(5);
  await tab.evaluate((it) => it.scrollIntoView({ block: "center", behavior: "instant" }));
  const before = await tab.boundingBox();
  await tab.click();
  assert.deepEqual(await shown(page), ["cuda"]);
  assert.ok(Math.abs((await tab.boundingBox()).y - before.y) <= 1);

  const next = await page.context().newPage();
  await next.goto(`${site}/transactions.html`);
  assert.deepEqual(await shown(next), ["cuda"]);
  await next.emulateMedia({ media: "print" });
  assert.deepEqual(await shown(next), ["cuda"]);
  assert.equal(await next.getByRole("tab").count(), 0);
});

test("arrow keys change the tab, and not the chapter", async (t) => {
  const page = await open(t, `${site}/phases.html`);
  await page.getByRole("tab", { selected: true }).first().press("ArrowRight");
  assert.equal(await page.locator(":focus[aria-selected=true]").textContent(), "CUDA C++");
  await page.keyboard.press("ArrowLeft");
  assert.deepEqual(await shown(page), ["rust"]);
  assert.equal(page.url(), `${site}/phases.html`);
});

test("a link to an example in C++ shows it", async (t) => {
  const page = await open(t, `${site}/rule-matrix.html`);
  await page.locator("a.chip", { hasText: "C++" }).first().click();
  await page.locator(".example:target[data-language=cuda]").waitFor({ state: "visible" });
});

test("without scripts both languages are shown", async (t) => {
  const page = await open(t, `${site}/phases.html`, { javaScriptEnabled: false });
  assert.ok(await page.locator(".languages > [data-language=rust]").first().isVisible());
  assert.ok(await page.locator(".languages > [data-language=cuda]").first().isVisible());
});
