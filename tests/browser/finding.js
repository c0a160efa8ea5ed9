// Finding a rule: by search, by its id, and from the tables of names.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { open, repository, site } from "./support.js";

/** The addresses that a search gives, best first, without their highlights. */
async function search(page, text) {
  await page.locator("#mdbook-searchbar").fill(text);
  await page.locator("#mdbook-searchbar").press("End");
  await page.locator("#mdbook-searchresults-header", { hasText: `'${text}'` }).waitFor();
  const links = await page.$$eval("#mdbook-searchresults a", (all) => all.map((a) => a.getAttribute("href")));
  return links.map((href) => href.replace(/\?[^#]*/, ""));
}

async function openSearch(t) {
  const page = await open(t, `${site}/index.html`);
  await page.keyboard.press("/");
  return page;
}

test("search finds a rule by its id, and lands on it", async (t) => {
  const page = await openSearch(t);
  await search(page, "tx.holds-phase");
  await page.keyboard.press("Enter");
  await page.waitForURL(/transactions\.html/);
  assert.equal(await page.locator(":target").textContent(), "tx.holds-phase");
});

test("a C++ or PTX name finds its rule first, however it is qualified", async (t) => {
  const page = await openSearch(t);
  for (const [name, rule] of Object.entries({
    "cuda::device::barrier_arrive_tx": "tx.operations",
    barrier_arrive_tx: "tx.operations",
    "cuda::memcpy_async": "copy.memcpy-async",
    "cuda::barrier<cuda::thread_scope_block>::arrive_and_drop": "phase.drop",
    "mbarrier.try_wait.parity": "phase.parity",
    "mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 p, [bar], 0;": "phase.parity",
    "cuda::ptx::mbarrier_try_wait_parity": "phase.parity",
    "mbarrier.arrive.expect_tx": "tx.operations",
    "mbarrier.arrive.release.cluster.shared::cluster.b64": "cluster.remote",
    "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes": "tensor.load",
    "cp.async.bulk.global.shared::cta.bulk_group": "copy.store",
    syncthreads: "named.block",
    "__syncthreads()": "named.block",
    "cutlass::arch::fence_view_async_shared": "copy.proxy",
  })) {
    assert.equal((await search(page, name))[0]?.split("#r-")[1], rule, name);
  }
});

test("every name in the tables finds its rule", async (t) => {
  const page = await openSearch(t);
  const rows = [...readFileSync(join(repository, "book/names.md"), "utf8").matchAll(/^\| (`.*?`) \|.*\| \[(.*?)\]/gm)];
  assert.ok(rows.length > 80);
  const wanted = rows.flatMap(([, names, rule]) => names.split(", ").map((name) => [name.slice(1, -1), rule]));
  await search(page, "phase");
  const missed = await page.evaluate((wanted) => {
    const bar = document.querySelector("#mdbook-searchbar");
    // Chromium warns of a page that rewrites its history this fast.
    history.replaceState = () => {};
    return wanted.filter(([name, rule]) => {
      bar.value = name;
      bar.dispatchEvent(new KeyboardEvent("keyup"));
      return !document.querySelector(`#mdbook-searchresults li:nth-child(-n + 4) a[href$="#r-${rule}"]`);
    });
  }, wanted);
  assert.deepEqual(missed, []);
});

test("search knows the reader's words and spellings", async (t) => {
  const page = await openSearch(t);
  for (const [words, found] of [
    ["undefined behavior", "undefined.html#undefined-behaviour"],
    ["initialization", "phases.html#initialisation"],
    ["stuck", "symptoms.html#my-kernel-hangs"],
    ["TMA", "questions.html#tma-loads"],
    ["__shared__ cuda::barrier", "questions.html#how-do-i-initialise-a-__shared__-cudabarrier"],
    ["every thread call cuda::memcpy_async", "questions.html#must-every-thread-call-cudamemcpy_async"],
    ["empty barrier count", "questions.html#what-is-the-empty-barriers-count"],
  ]) {
    assert.ok((await search(page, words)).slice(0, 5).includes(found), words);
  }
});

test("the front page leads to help with a hang", async (t) => {
  const page = await open(t, `${site}/index.html`);
  const link = page.locator("main").getByRole("link", { name: "Why does my kernel hang?" });
  assert.ok((await link.boundingBox()).y < page.viewportSize().height);
  await link.click();
  await page.waitForURL(`${site}/hang.html`);
});

test("an unknown rule id is said to be unknown", async (t) => {
  const page = await open(t, `${site}/phases.html`);
  await page.evaluate(() => (location.hash = "r-phase.nonsense"));
  await page.getByRole("alert").getByText("“phase.nonsense” is unknown").waitFor();
  await page.evaluate(() => (location.hash = "r-phase.ends"));
  await page.waitForURL(`${site}/phases.html#r-phase.ends`);
});

test("a rule's citation has its id, the edition and its address", async (t) => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await open(t, `${site}/phases.html?highlight=phase`, { permissions });
  await page.locator('.rule:has([id="r-phase.drop"])').getByRole("button", { name: "Cite" }).click();
  await page.getByText("Copied", { exact: true }).waitFor();
  const edition = await page.locator(".edition p").first().textContent();
  assert.match(edition, /^txbarrier, edition \d/);
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(copied, `[phase.drop], ${edition}, ${site}/phases.html#r-phase.drop`);
});

test("the tables of names lead to the API, whose search knows the other names", async (t) => {
  const page = await open(t, `${site}/names.html`);
  await page.locator("tr", { hasText: "barrier_arrive_tx" }).getByRole("link", { name: "Barrier::arrive_tx" }).click();
  await page.waitForURL(/struct\.Barrier\.html#method\.arrive_tx$/);
  for (const [name, item] of [
    ["mbarrier.try_wait.parity", "#method.wait_parity"],
    ["barrier_arrive_tx", "#method.arrive_tx"],
    ["__syncthreads", "fn.sync_block.html"],
  ]) {
    await page.goto(`${site}/api/txbarrier/index.html?search=${name}`);
    await page.locator(`.search-results a[href$="${item}"]`).first().waitFor();
  }
});
