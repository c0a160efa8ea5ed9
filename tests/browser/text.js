// What a reader who writes CUDA C++ needs of the text, to settle a question and to cite the answer.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { open, site } from "./support.js";

const DRAFT = "https://open-std.org/jtc1/sc22/wg21/docs/papers/2026/n5054.pdf";
/** None of this needs the scripts. */
const read = (t, name) => open(t, `${site}/${name}.html`, { javaScriptEnabled: false });
const hrefs = (links) => links.evaluateAll((all) => all.map((a) => a.href));
const ruleNamed = (page, id) => page.locator(`.rule:has([id="r-${id}"])`);

test("a rule says for whom it holds, and links to each source by version and section", async (t) => {
  const page = await read(t, "phases");
  const holds = ruleNamed(page, "phase.ends").locator(".holds");
  assert.match(await holds.innerText(), /^Holds for C\+\+ \(N5054: .+\); PTX \(ISA 9\.1: .+\); libcu\+\+ \(CCCL \d.+\)\.$/);
  const links = await hrefs(holds.getByRole("link"));
  assert.equal(links[0], `${DRAFT}#thread.barrier.class`);
  assert.ok(links.some((href) => /\/archive\/.*parallel-thread-execution.*#.+/.test(href)), String(links));
  assert.match(await ruleNamed(page, "phase.setup").locator(".holds").innerText(), /^Holds for this specification alone/);

  await page.goto(`${site}/rule-matrix.html`);
  const rules = await page.locator(".matrix tbody").count();
  assert.ok(rules > 100);
  assert.equal(await page.locator(".matrix tbody .holds").count(), rules);
});

test("every link to the standard leads to the numbered draft", async (t) => {
  const page = await read(t, "standard");
  for (const name of ["standard", "phases", "scopes"]) {
    await page.goto(`${site}/${name}.html`);
    const links = await hrefs(page.locator("main a", { hasText: /\[(thread\.barrier|intro\.races)|N5054/ }));
    assert.deepEqual([...new Set(links.map((href) => href.split("#")[0]))], [DRAFT], name);
  }
});

test("each section of the core chapters has examples in C++, and a faulty one if Rust has", async (t) => {
  const page = await read(t, "phases");
  for (const name of ["phases", "transactions"]) {
    await page.goto(`${site}/${name}.html`);
    const sections = await page.$$eval("main :is(h1, h2, .example)", (all) => {
      const found = [];
      for (const it of all) {
        if (it.matches("h1, h2")) found.push({ title: it.textContent, kinds: [] });
        else found.at(-1).kinds.push(it.dataset.language, `${it.dataset.language} ${it.matches(".breaks")}`);
      }
      return found;
    });
    for (const { title, kinds } of sections) {
      if (kinds.includes("rust")) assert.ok(kinds.includes("cuda"), title);
      if (kinds.includes("rust true")) assert.ok(kinds.includes("cuda true"), title);
    }
  }
  const book = readFileSync(new URL(`${site}/print.html`), "utf8");
  assert.ok(book.match(/data-language="cuda"/g).length >= 30);
});

test("the front page leads to the glossary, to libcu++'s differences and to the questions", async (t) => {
  const page = await read(t, "index");
  async function follow(name) {
    await page.goto(`${site}/index.html`);
    await page.locator("main td").getByRole("link", { name }).click();
    await page.locator("main h1", { hasText: name }).waitFor();
  }
  await follow("Glossary");
  for (const word of ["Announce", "Land", "Tracked copy", "Engine", "Lapped", "In step"]) {
    assert.equal(await page.locator(`dt:text-is("${word}") + dd .rule-link, dt:has(:text-is("${word}")) + dd .rule-link`).count(), 1, word);
  }
  await follow("Where libcu++ differs");
  assert.match(await page.locator("tr", { hasText: "tx.visible" }).innerText(), /complete_tx.* is relaxed/);
  await follow("Questions that people ask");
  const threads = (await hrefs(page.locator("main a"))).filter((href) => /github\.com\/.*\/(issues|pull)\/\d+/.test(href));
  assert.ok(new Set(threads).size >= 13);
});

test("passages that are easy to misread say what they mean", async (t) => {
  const page = await read(t, "transactions");
  assert.match(await page.locator(".amendment").nth(1).innerText(), /reached zero and, then or later in the phase, the transaction count is zero/);
  await page.goto(`${site}/completion.html`);
  assert.match(await ruleNamed(page, "completion.alone").innerText(), /is well defined, and deadlocks/);
  await page.goto(`${site}/symptoms.html`);
  assert.equal(await page.locator("tr", { hasText: "no atomics" }).locator(".rule-link").first().innerText(), "host.system");
  await page.goto(`${site}/races.html`);
  assert.match(await page.locator('blockquote:has(a[href$="DeepEP/pull/642"])').innerText(), /PTX 9\.4 adds a fence for reads/);
});
