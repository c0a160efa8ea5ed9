// "Be the scheduler", under the book's examples.
import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { build, folderWith, open, repository, site } from "./support.js";

const settled = (example) => example.locator('.scheduler > [aria-busy="false"]').waitFor({ timeout: 120_000 });
const rows = (example) => example.locator(".parties li > :last-child").allTextContents();
const mbarrier = (example) => example.locator(".counts tr:has(td:last-child:not(:empty)) td").allTextContents();

async function schedule(example) {
  await example.getByText("Be the scheduler").click();
  await settled(example);
  return example;
}

async function press(example, button, row = example.locator(".parties .ready").first()) {
  await row.getByRole("button", { name: button }).click();
  await settled(example);
}

async function stepUntil(example, isThere) {
  for (let steps = 0; !(await isThere()); steps++) {
    assert.ok(steps < 100);
    await press(example, "Step");
  }
}

test("the reader lands a copy, sees the counts change, and takes it back", async (t) => {
  const page = await open(t, `${site}/transactions.html`);
  const example = await schedule(page.locator(".example.keeps:visible:has(.lanes th:text('copy'))").first());
  const start = await rows(example);
  const copy = example.locator(".parties .ready", { hasText: /copy \d+ completes/ });
  const threads = example.locator(".parties .ready", { hasText: /thread/ });
  while ((await threads.count()) > 0) await press(example, "Run", threads.first());
  const [phase, pending, bytes] = await mbarrier(example);
  assert.deepEqual([phase, pending], ["0", "0"]);
  assert.ok(Number(bytes) > 0);
  assert.match((await rows(example))[0], /waits? on/);

  await press(example, "Step", copy);
  assert.deepEqual((await mbarrier(example)).toSpliced(1, 1), ["1", "0"]);
  assert.match(await example.locator(".history li").first().textContent(), /completes \d+ bytes, which ends phase 0/);
  await press(example, "Undo", example);
  assert.deepEqual(await mbarrier(example), [phase, pending, bytes]);
  await press(example, "Finish", example);
  assert.equal(await example.locator(".ending").textContent(), "This schedule has ended with no fault.");
  await press(example, "Restart", example);
  assert.deepEqual(await rows(example), start);
});

test("the keyboard alone leads to a hang, and back", async (t) => {
  const page = await open(t, `${site}/phases.html`);
  const example = page.locator(".example", { hasText: "deadlock.arrivals" }).first();
  const key = async (name) => (await page.keyboard.press(name), settled(example));
  await example.getByText("Be the scheduler").focus();
  await key("Enter");
  const start = await rows(example);
  await key("ArrowDown");
  const arrivals = example.locator(".parties .ready", { hasText: /arrives line/ });
  for (let steps = 0; (await arrivals.count()) < 2; steps++) {
    assert.ok(steps < 100);
    await key("ArrowRight");
  }
  const focused = () => example.locator(".parties li:focus-within b").textContent();
  const first = await focused();
  await key("ArrowDown");
  const second = await focused();
  assert.notEqual(second, first);
  await key("ArrowRight");
  assert.ok((await example.locator(".history .new").last().textContent()).startsWith(`${second} arrives`));

  const fault = example.locator(".scheduler .finding");
  for (let steps = 0; (await fault.count()) === 0; steps++) {
    assert.ok(steps < 100);
    await key("ArrowRight");
  }
  assert.match(await fault.textContent(), /^deadlock\.arrivals .* wait for ever/);
  const lit = await example.locator('[data-lit="fault"]').evaluate((pre) => pre.textContent.split("\n")[pre.style.getPropertyValue("--line")]);
  assert.match(lit, /arrive_and_wait/);
  await key("ArrowLeft");
  assert.equal(await fault.count(), 0);
  await key("Home");
  assert.deepEqual(await rows(example), start);
  await key("End");
  assert.equal(await fault.count(), 1);
  assert.equal(page.url(), `${site}/phases.html`);
});

test("warps move as rows, a lane can move alone, and all fits a phone", async (t) => {
  const page = await open(t, `${site}/divergence.html`, { viewport: { width: 375, height: 740 } });
  const ofWarps = page.locator(".example:visible:has(.scheduler)", { hasText: /launch: block=(64|96|128)\b/, hasNotText: "explore:" });
  const example = await schedule(ofWarps.first());
  assert.ok((await rows(example)).length <= 8);
  const warp = example.locator(".parties .ready", { hasText: "threads 0-31 write" });
  await stepUntil(example, () => warp.count());
  assert.equal(await page.locator(".content").evaluate((box) => box.scrollWidth - box.clientWidth), 0);
  await warp.getByLabel("Which one").selectOption("5");
  await press(example, "Only", warp);
  assert.ok((await rows(example)).some((row) => row.startsWith("threads 0-4, 6-31")));
});

test("every example that the machine ran can be scheduled, and a correct one ends well", async (t) => {
  const page = await open(t, `${site}/print.html`);
  const examples = await page.$$eval(".example", (all) => all.map((it) => [it.id, it.matches(".keeps")]));
  const launches = readdirSync(new URL(`${site}/machine`));
  const playable = examples.filter(([id]) => launches.includes(`${id}.js`));
  assert.ok(playable.length > 200);
  assert.equal(playable.length, launches.length - 1);

  await page.goto(`${site}/phases.html`);
  await page.addScriptTag({ path: new URL("../../src/site/assets/machine.js", import.meta.url).pathname });
  const outcomes = await page.evaluate(async (playable) => {
    const [worker, outcomes] = [await machine.start(), []];
    for (const [id, isCorrect] of playable) {
      const example = await machine.load(id);
      const ask = (...choices) => worker.ask({ schedule: { example, choices } });
      const last = (await ask()).parties.findLast((party) => party.canMove);
      const { isOver, findings, obstacle } = await ask({ run: last?.agents ?? [] }, "finish");
      outcomes.push({ id, isCorrect, isOver, faults: findings.length, obstacle });
    }
    return outcomes;
  }, playable);
  assert.deepEqual(outcomes.filter((it) => !it.isOver || (it.isCorrect && (it.faults || it.obstacle))), []);
  assert.ok(outcomes.filter((it) => it.faults).length > 50);
});

test("another book has no machine, and offers none", async (t) => {
  const [, chapter] = readFileSync(join(repository, "docs/adding-a-rule.md"), "utf8").match(/^````markdown\n(.*?)^````$/ms);
  const book = folderWith("plain", { "book.toml": "", "src/SUMMARY.md": "- [A](a.md)\n", "src/a.md": chapter.replace(/^holds.*\n/m, "") });
  const page = await open(t, `${build(book, "plain")}/a.html`);
  assert.deepEqual(await page.locator(".example").first().locator("summary").allTextContents(), ["Timeline", "PTX"]);
  assert.ok(!existsSync(`${book}/target`));
});
