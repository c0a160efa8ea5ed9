// The site as a reader uses it. Pages are opened as files, so they work offline and under any path.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, folderWith, open, repository, site, tool } from "./support.js";
// They run in this process, so that the site is built once.
import "./checker.js";
import "./finding.js";
import "./languages.js";
import "./layout.js";
import "./normative.js";
import "./scheduler.js";
import "./text.js";
import "./timeline.js";

const pages = readdirSync(new URL(site)).filter((name) => /(?<!toc|404|print)\.html$/.test(name));
const hang = (page) => page.locator(".example", { hasText: "deadlock.arrivals" }).first();

test("a rule leads to its example, and the example back", async (t) => {
  const page = await open(t, `${site}/introduction.html`);
  await page.locator("main li a", { hasText: "tx.holds-phase" }).first().click();
  await page.locator(".rule:has(:target) .tests a").first().click();
  await page.locator(".example:target .rule-link", { hasText: "tx.holds-phase" }).click();
  await page.waitForURL(`${site}/transactions.html#r-tx.holds-phase`);
});

test("a link to a rule that has moved or been retired still lands", async (t) => {
  const book = folderWith("moved", {
    "book.toml": '[preprocessor.txbarrier.redirects]\n"old.name" = "new.name"\n',
    "src/SUMMARY.md": "- [A](deep/a.md)\n- [B](b.md)\n",
    "src/deep/a.md": "# A\n",
    "src/b.md": "# B\n\nr[new.name]\nIt holds.\n",
  });
  const moved = build(book, "moved");
  const page = await open(t, `${moved}/b.html#r-old.name`);
  assert.match(await page.locator(".rule:has(:target)").textContent(), /It holds/);
  for (const id of ["old.name", "new.name"]) {
    await page.goto(`${moved}/deep/a.html#r-${id}`, { waitUntil: "commit" });
    await page.waitForURL(`${moved}/b.html#r-new.name`);
  }
});

async function walkThroughHang(example) {
  const step = example.locator(".steps li:visible");
  const litLine = () =>
    example.locator(".source").evaluate((pre) => pre.textContent.split("\n")[pre.style.getPropertyValue("--line")]);
  assert.match(await step.textContent(), /Fault: deadlock\.arrivals/);
  assert.match(await litLine(), /arrive_and_wait/);

  await example.locator("[data-step]", { hasText: "init" }).click();
  const position = async () => parseInt(await example.locator("output").textContent());
  const start = await position();
  assert.match(await litLine(), /Barrier::setup/);
  assert.match(await step.textContent(), /phase 0, pending 3, tx-count 0/);
  assert.deepEqual(await example.locator(".count .now").allTextContents(), ["0", "3", "0"]);
  await example.page().keyboard.press("ArrowRight");
  await example.getByLabel("Next step").click();
  assert.equal(await position(), start + 2);
  await example.page().keyboard.press("ArrowLeft");
  assert.equal(await position(), start + 1);
}

test("a timeline opens at its fault, and steps by mouse and keyboard", async (t) => {
  const page = await open(t, `${site}/phases.html`);
  await walkThroughHang(hang(page));
  assert.equal(page.url(), `${site}/phases.html`);
});

test("a copied example is whole, and `check --html` shows it the same way", async (t) => {
  const page = await open(t, `${site}/phases.html`, { permissions: ["clipboard-read", "clipboard-write"] });
  await hang(page).getByRole("button", { name: "Copy" }).click();
  await hang(page).getByText("Copied").waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.ok(readFileSync(join(repository, "book/phases.md"), "utf8").includes("```rust\n" + copied + "```"));
  await hang(page).getByText("PTX", { exact: true }).click();
  assert.match(await hang(page).locator(".ptx").innerText(), /mbarrier\.arrive/);

  const cwd = folderWith("check", { "hang.rs": copied });
  assert.equal(spawnSync(tool, ["check", "hang.rs", "--html", "hang.html"], { cwd }).status, 1);
  await page.goto(pathToFileURL(join(cwd, "hang.html")).href);
  await walkThroughHang(page.locator(".example").first());
});

test("an example that is selected and copied keeps its directives", async (t) => {
  const page = await open(t, `${site}/phases.html`, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.locator(".example", { hasText: "race.unordered" }).first().locator(".source").selectText();
  await page.keyboard.press("ControlOrMeta+c");
  const cwd = folderWith("selected", { "race.rs": await page.evaluate(() => navigator.clipboard.readText()) });
  assert.match(spawnSync(tool, ["check", "race.rs"], { cwd, encoding: "utf8" }).stdout, /verdict: race/);
});

test("arrow keys stay in a PTX box, a timeline, code or a table, and elsewhere turn the page", async (t) => {
  const page = await open(t, `${site}/scopes.html`, { viewport: { width: 375, height: 740 } });
  await page.evaluate(() => {
    window.turns = 0;
    navigation.addEventListener("navigate", (event) => (window.turns++, event.preventDefault()));
  });
  const example = page.locator(".example:has(.fold[open])").first();
  await example.getByText("PTX", { exact: true }).click();
  const boxes = [".ptx", ".steps", ".lanes th", ".source"].map((box) => example.locator(box).first());
  for (const box of [...boxes, page.locator("main > .table-wrapper td").first()]) {
    await page.locator("main > p").first().click({ position: { x: 2, y: 2 } });
    await box.click();
    await page.keyboard.press("ArrowLeft");
    await page.keyboard.press("ArrowRight");
    assert.equal(await page.evaluate(() => window.turns), 0, String(box));
  }
  await page.waitForFunction(() => document.querySelector("main > .table-wrapper").scrollLeft > 0);
  await page.locator("main > p").first().click({ position: { x: 2, y: 2 } });
  await page.keyboard.press("ArrowRight");
  await page.waitForFunction(() => window.turns === 1);
});

test("with scripts off, the directives and every step are there", async (t) => {
  const example = hang(await open(t, `${site}/phases.html`, { javaScriptEnabled: false }));
  const text = await example.innerText();
  assert.match(text, /\/\/@ expect: deadlock/);
  assert.match(text, /Explored exhaustively/);
  // A step that several lanes take has a cell in each.
  const steps = await example.locator("[data-step]").evaluateAll((all) => all.map((it) => it.dataset.step));
  assert.ok(steps.length > 5);
  assert.equal(await example.locator(".steps li:visible").count(), new Set(steps).size);
});

test("every page fits a phone, and its links lead somewhere", async (t) => {
  const page = await open(t, `${site}/index.html`, { viewport: { width: 360, height: 740 } });
  const links = new Set();
  for (const name of pages) {
    await page.goto(`${site}/${name}`);
    const overflow = await page.locator(".content").evaluate((box) => box.scrollWidth - box.clientWidth);
    assert.equal(overflow, 0, name);
    for (const href of await page.$$eval("main a[href]", (all) => all.map((a) => a.href))) links.add(href);
  }
  const local = [...links].map((href) => new URL(href)).filter((url) => url.protocol === "file:");
  assert.ok(local.length > 500);
  const isBroken = (url) =>
    !existsSync(fileURLToPath(url)) ||
    (url.hash && !readFileSync(fileURLToPath(url), "utf8").match(`id="?${decodeURIComponent(url.hash.slice(1))}[" >]`));
  assert.deepEqual(local.filter(isBroken).map(String), []);
});

test("the API documentation leads back to the rules", async (t) => {
  const page = await open(t, `${site}/phases.html`);
  await page.getByRole("link", { name: "API documentation" }).first().click();
  await page.locator('main a[href="struct.Barrier.html"]').last().click();
  await page.locator('a[href$="#r-phase.arrive"]').first().click();
  await page.waitForURL(`${site}/phases.html#r-phase.arrive`);
});

test("`serve` reloads the page on a save, and shows a fault until it is closed or mended", async (t) => {
  const save = (text) =>
    folderWith("served", { "book.toml": "", "src/SUMMARY.md": "- [A](a.md)\n", "src/a.md": text });
  const server = spawn(tool, ["serve", save("First."), "--port", "0"]);
  const [[greeting]] = await Promise.all([once(server.stdout, "data"), once(server.stderr, "data")]);
  const page = await open(t, String(greeting).match(/http\S+/)[0]);
  t.after(() => server.kill());
  await page.getByText("First.").waitFor();
  save("See [no.such-rule].");
  await page.getByRole("alert").getByText("the book has no rule").waitFor();
  await page.getByRole("button", { name: "Close" }).click();
  for (const _ of ["next", "the one after"]) await page.waitForResponse(/\.status$/);
  assert.equal(await page.getByRole("alert").count(), 0);
  save("See [another.rule].");
  await page.getByRole("alert").getByText("another.rule").waitFor();
  save("Mended.");
  await page.getByText("Mended.").waitFor();
  assert.equal(await page.getByRole("alert").count(), 0);
});
