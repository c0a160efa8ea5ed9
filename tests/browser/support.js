// A browser, and runs of the tool. $TXBARRIER names the tool, $CHROMIUM the browser, and $SITE a site that is already built.
import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const repository = fileURLToPath(new URL("../..", import.meta.url));
export const tool = resolve(process.env.TXBARRIER ?? join(repository, "target/debug/txbarrier"));
export const scratch = mkdtempSync(join(tmpdir(), "txbarrier-browser-"));

// The headless shell opens a page in about half the time.
const find = "command -v chromium-headless-shell || command -v chromium";
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync(find, { encoding: "utf8" }).trim(),
  args: ["--disable-gpu"],
});

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** Builds a book's site, and returns its address. */
export function build(book, name) {
  const folder = join(scratch, "some where", name);
  execFileSync(tool, ["site", book, "-o", folder], { stdio: "inherit" });
  return pathToFileURL(folder).href;
}

export const site = process.env.SITE ? pathToFileURL(resolve(process.env.SITE)).href : build(repository, "site");

/** Writes files under a new folder of the scratch one, and returns that folder. */
export function folderWith(name, files) {
  for (const [file, text] of Object.entries(files)) {
    const path = join(scratch, name, file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  return join(scratch, name);
}

/** A page that fails its test on a console error, or on a request that leaves the host. */
export async function open(test, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
  const errors = [];
  await context.route(/^https?:\/\/(?!127\.0\.0\.1:)/, (route) => {
    errors.push(`not offline: ${route.request().url()}`);
    return route.abort();
  });
  const page = await context.newPage();
  page.on("pageerror", (error) => errors.push(String(error)));
  page.on("console", (message) => {
    if (message.type() === "error") errors.push(`${message.text()} (${message.location().url})`);
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  return page;
}
