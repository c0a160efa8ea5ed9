// The timeline of a large launch, on a laptop's screen.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";
import { folderWith, open, site, tool } from "./support.js";

const LAPTOP = { viewport: { width: 1280, height: 800 } };

// Thread 0 announces bytes that never come. Eight warps wait for them, after much else.
const HANG = `.version 8.0
.target sm_90
.address_size 64
.shared .b64 full;
.entry hang() {
.reg .u32 %t, %i; .reg .pred %p;
mov.u32 %t, %tid.x; setp.eq.u32 %p, %t, 0;
.loc 1 10 1
@%p mbarrier.init.shared.b64 [full], 1;
.loc 1 11 1
bar.sync 0;
.loc 1 20 1
@%p mbarrier.arrive.expect_tx.shared.b64 _, [full], 512;
setp.lt.u32 %p, %t, 128; @%p ret;
mov.u32 %i, 0;
.loc 1 100 1
TURN: bar.sync 1, 256; add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 50; @%p bra TURN;
.loc 1 180 1
WAIT: mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra WAIT;
}
.file 1 "hang.cu"
`;
const SOURCE = Array.from({ length: 200 }, (_, index) => `statement(${index + 1});`).join("\n");

function openHang(t, name, files) {
  const cwd = folderWith(name, { "hang.ptx": HANG, ...files });
  assert.equal(spawnSync(tool, ["check", "hang.ptx", "--block", "384", "--html", "hang.html"], { cwd }).status, 1);
  return open(t, pathToFileURL(join(cwd, "hang.html")).href, LAPTOP);
}

/** Where an example's lit line, its controls and its step are. It runs in the page. */
function measure(example) {
  const source = example.querySelector(".source[data-lit]");
  const box = source.getBoundingClientRect();
  const top = box.top + 12 + 20 * source.style.getPropertyValue("--line") - source.scrollTop;
  const bottom = example.querySelector(".steps .now").getBoundingClientRect().bottom;
  return { id: example.id, isLit: top >= box.top && top + 20 <= box.bottom, top, bottom };
}

test("384 threads are two lanes, and the cause is kept on the far side of a gap", async (t) => {
  const page = await openHang(t, "crowd", { "hang.cu": SOURCE });
  const step = page.locator(".steps li:visible");
  assert.deepEqual(await page.locator(".lane th").allTextContents(), ["warps 0-3", "warps 4-11"]);
  assert.match(await step.textContent(), /threads 128-383 wait .* Fault: deadlock\.bytes\. hang\.cu:180/);
  assert.ok((await page.locator(".lane .gap").count()) > 0);
  for (const _ of ["the fault", "its cause"]) {
    const { isLit, top } = await page.locator(".example").evaluate(measure);
    const lanes = await page.locator(".lanes").boundingBox();
    assert.ok(isLit && top > 0 && lanes.y + lanes.height <= 800);
    assert.equal(await page.evaluate(() => scrollY), 0);
    await page.locator(".cause[data-step]", { hasText: "expects" }).click();
  }
  assert.match(await step.textContent(), /thread 0 expects 512 bytes.* hang\.cu:20 statement\(20\)/);
});

test("without the source, the page still names the launch and each step's line", async (t) => {
  const page = await openHang(t, "sourceless", {});
  assert.match(await page.locator(".terms").first().textContent(), /launch: hang --grid 1 --block 384/);
  assert.match(await page.locator(".steps li:visible").textContent(), /hang\.cu:180 WAIT: mbarrier/);
});

test("each example opens on its own finding, with its lit line and its step in one window", async (t) => {
  const page = await open(t, `${site}/deadlocks.html`, LAPTOP);
  const examples = await page.locator(".example:has(.fold[open] .live):visible").all();
  assert.ok(examples.length > 3);
  for (const example of examples) {
    const { id, isLit, top, bottom } = await example.evaluate(measure);
    assert.ok(isLit && bottom - top < 750, id);
    const rule = await example.locator(".finding b").textContent();
    assert.ok((await example.locator(".steps .now").textContent()).includes(`Fault: ${rule}.`), id);
  }
});
