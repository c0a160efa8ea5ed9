// "Check your kernel", held against the command.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";
import { folderWith, open, repository, site, tool } from "./support.js";

const CHECKER = `${site}/check-your-kernel.html`;
const HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n";
const HANG = `${HEAD}.file 1 "hang.cu"\n.entry hang() {\n.loc 1 2 3\nbar.sync 1, 64;\n}\n`;
/** Its threads race, and then take their time. */
const LONG = `${HEAD}.shared .u32 word;
.entry long() {
.reg .u32 %t, %i; .reg .pred %p;
mov.u32 %t, %tid.x; mov.u32 %i, 0;
st.shared.u32 [word], %t;
AGAIN: add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 1000; @%p bra AGAIN;
}`;

const kept = (file) => readFileSync(join(repository, file), "utf8");
const done = (page) => page.locator('.results[aria-busy="false"] > *').first().waitFor({ timeout: 120_000 });

/** Fills the form in, and picks the files. */
async function give(page, folder, names, flags = {}) {
  await page.locator(".checker form").evaluate((form) => {
    form.reset();
    form.querySelector("details").open = true;
  });
  for (const [name, value] of Object.entries(flags)) {
    const field = page.locator(`.checker [name="${name}"]`);
    await (value === true ? field.check() : field.fill([value].flat().join(" ")));
  }
  await page.locator('.checker [type="file"]').setInputFiles(names.map((name) => join(folder, name)));
}

function command(cwd, file, flags, ...more) {
  const words = Object.entries(flags).flatMap(([name, value]) =>
    value === true ? [`--${name}`] : [value].flat().flatMap((it) => [`--${name}`, it]),
  );
  return spawnSync(tool, ["check", file, ...words, ...more], { cwd, encoding: "utf8" });
}

const figures = (page, within) =>
  page.$$eval(`${within} .example`, (all) => all.map((figure) => figure.textContent));

/** Holds the page's text, JSON and timelines against the command's. The kernel's file comes first. */
async function compare(page, files, flags = {}) {
  const names = Object.keys(files);
  const folder = folderWith("kernels", files);
  await give(page, folder, names.toReversed(), flags);
  const ran = command(folder, names[0], flags, "--json", "--html", "out.html");
  await done(page);
  const printed = await page.locator(".results :is(.diagnostic, .failure)").allTextContents();
  assert.equal(printed.map((text) => `${text}\n\n`).join(""), ran.stderr, names[0]);
  const report = JSON.parse(ran.stdout);
  if (report.error) return report;

  const saved = await page.getByRole("link", { name: "Save as JSON" }).getAttribute("href");
  assert.deepEqual(await (await fetch(saved)).json(), report);
  assert.equal(await page.locator(".results .summary").textContent(), report.summary);
  const written = await page.context().newPage();
  await written.goto(pathToFileURL(join(folder, "out.html")).href);
  const timelines = await figures(written, "body");
  assert.ok(timelines.length > 0);
  assert.deepEqual(await figures(page, ".figures"), timelines);
  await written.close();
  return report;
}

test("the page and the command say the same of the same PTX", async (t) => {
  const page = await open(t, CHECKER);
  const folder = "tests/kernels/verdicts";
  const verdicts = new Set();
  for (const name of readdirSync(join(repository, folder)).filter((it) => it.endsWith(".ptx"))) {
    const ptx = kept(join(folder, name));
    const arg = Array.from(ptx.matchAll(/\.param \.[ub](32|64)/g), ([, bits]) => (bits === "64" ? "buffer:4096" : "u32:1"));
    const report = await compare(page, { [name]: ptx }, { grid: "2", block: ptx.includes("wgmma") ? "128" : "64", arg });
    verdicts.add(report.verdict);
  }
  for (const verdict of ["ok", "race", "undefined"]) assert.ok(verdicts.has(verdict), verdict);
});

test("so they do of a launch file, of sources, of every field and of a file from Windows", async (t) => {
  const page = await open(t, CHECKER);
  const launch = JSON.stringify({ version: 1, block: [32], ptx: HANG });
  const source = "__global__ void hang() {\n  sync(1, 64);\n}\n";
  const hang = await compare(page, { "hang.launch": launch, "hang.cu": source });
  assert.match(hang.findings[0].rendered, /2 \| +sync\(1, 64\);/);
  assert.equal((await compare(page, { "hang.launch": launch, "hang.cu": source }, { block: "64" })).verdict, "ok");

  const two = `\ufeff${HEAD}.entry other() { ret; }\n${LONG}`.replaceAll("\n", "\r\n");
  const flags = { kernel: "long", module: "2", grid: "4", block: "2,2", cluster: "2", shared: "64", "only-blocks": "1" };
  const { findings } = await compare(page, { "two.PTX": two }, { ...flags, cooperative: true, exhaustive: true });
  assert.equal((await compare(page, { "two.PTX": two }, { ...flags, allow: findings[0].rule })).verdict, "ok");

  const reads = `${HEAD}.entry reads(.param .u64 at) { .reg .u64 %a; .reg .u32 %v; .reg .pred %p;
ld.param.u64 %a, [at]; ld.global.u32 %v, [%a]; setp.eq.u32 %p, %v, 0x64636261; @%p trap; }`;
  assert.equal((await compare(page, { "reads.ptx": reads, data: "abcd" }, { arg: ["file:data"] })).verdict, "trap");
});

test("a bad file or field gets the command's message", async (t) => {
  const page = await open(t, CHECKER);
  const bad = {
    "syntax.ptx": `${HEAD}.entry broken() {\nbar.sync ) 0;\n}`,
    "empty.ptx": "",
    "wide.ptx": Buffer.from(HANG, "utf16le"),
    "arguments.ptx": `${HEAD}.entry takes(.param .u32 n) { ret; }`,
    "cut.launch": '{"version": 1, "ptx": "',
    "newer.launch": '{"version": 99}',
    "<b>.txt": HANG,
  };
  for (const [name, text] of Object.entries(bad)) assert.ok((await compare(page, { [name]: text })).error, name);

  const folder = folderWith("fields", { "hang.ptx": HANG });
  for (const flags of [{ block: "many" }, { arg: ["u8:256"] }, { allow: ["race.nothing"] }]) {
    await give(page, folder, ["hang.ptx"], flags);
    const { error } = JSON.parse(command(folder, "hang.ptx", flags, "--json").stdout);
    await done(page);
    assert.equal(await page.getByRole("alert").textContent(), `error: ${error}`);
  }
});

test("a long check shows its progress, and stops with what it has found", async (t) => {
  const page = await open(t, CHECKER);
  const folder = folderWith("long", { "long.ptx": LONG, "hang.ptx": HANG });
  await give(page, folder, ["long.ptx"], { grid: "1000000", block: "256" });
  const progress = page.getByText(/Checking schedule 1: \d+ of 1000000 blocks ended/);
  await progress.filter({ hasNotText: await progress.textContent() }).waitFor();
  await page.getByRole("button", { name: "Stop" }).click();
  await done(page);
  const report = await page.locator(".report").textContent();
  assert.match(report, /error\[race\..*the check was stopped by the Stop button.*verdict: race/s);

  await page.getByRole("button", { name: "Check", exact: true }).click();
  await page.getByText(/Checking schedule 1/).waitFor();
  await give(page, folder, ["hang.ptx"], { block: "32" });
  await page.getByText("verdict: deadlock").waitFor();

  await page.evaluate(() => delete WebAssembly.Suspending);
  await give(page, folder, ["long.ptx"], { grid: "1000000", block: "256" });
  await page.getByRole("button", { name: "Stop" }).click();
  await page.getByRole("alert").getByText("the check was stopped").waitFor();
});

test("a dropped file is checked on a phone, and nothing is loaded before or sent after", async (t) => {
  const page = await open(t, `${site}/phases.html`, { viewport: { width: 375, height: 740 } });
  const requests = [];
  page.context().on("request", (request) => requests.push(request.url()));
  await page.goto(CHECKER, { waitUntil: "networkidle" });
  assert.deepEqual(requests.splice(0).filter((url) => url.includes("/machine/")), []);
  const dataTransfer = await page.evaluateHandle((ptx) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([ptx], "hang.ptx"));
    return transfer;
  }, HANG);
  await page.locator("main h1").dispatchEvent("drop", { dataTransfer });
  await page.getByText("verdict: deadlock").waitFor();
  const others = requests.filter((url) => !/^(blob|data):|\.woff2$/.test(url));
  assert.deepEqual(others.map((url) => basename(url)), ["wasm.js"]);
  assert.equal(await page.locator(".content").evaluate((box) => box.scrollWidth - box.clientWidth), 0);

  const [rule] = await Promise.all([page.waitForEvent("popup"), page.locator(".diagnostic a").first().click()]);
  assert.match(await rule.locator(":target").textContent(), /deadlock\./);
});
