// Steps through each timeline by mouse or keyboard, and lights up the step's line of source.
(() => {
  /**
   * Marks the cell of a row that covers a column.
   * @param {HTMLTableRowElement} row
   * @param {number} column
   */
  function markCell(row, column) {
    let start = 0;
    for (const cell of row.querySelectorAll("td")) {
      cell.classList.toggle("now", start <= column && column < start + cell.colSpan);
      start += cell.colSpan;
    }
  }

  /**
   * Scrolls the lanes, and never the page, so that a cell is clear of their names and their edge.
   * @param {Element} box
   * @param {Element} cell
   */
  function centre(box, cell) {
    const [outer, inner] = [box.getBoundingClientRect(), cell.getBoundingClientRect()];
    const namesWidth = box.querySelector("th")?.offsetWidth ?? 0;
    box.querySelector("table")?.style.setProperty("--names-width", `${namesWidth}px`);
    if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - 8;
    if (inner.left > outer.left + namesWidth && inner.right < outer.right - 20) return;
    box.scrollLeft += inner.left - (outer.left + namesWidth + outer.right - inner.width) / 2;
  }

  /**
   * @param {HTMLElement} source
   * @param {HTMLElement} step
   */
  function lightLine(source, step) {
    const line = Number(step.dataset.line) - Number(source.dataset.firstLine);
    source.style.setProperty("--line", String(line));
    source.dataset.lit = step.classList.contains("fault") ? "fault" : "step";
    const top = line * parseFloat(getComputedStyle(source).lineHeight);
    source.scrollTop = top - source.clientHeight / 2;
  }

  /**
   * The height at which a source fits the window together with what stands under it.
   * @param {HTMLElement} source
   * @param {HTMLElement} timeline
   */
  function heightFor(source, timeline) {
    const FEWEST = 144;
    const below = timeline.getBoundingClientRect().bottom - source.getBoundingClientRect().bottom;
    // The site's menu bar and the caption, or on a page of its own, all that comes before.
    const isFirst = timeline.closest(".standalone") && timeline === document.querySelector(".timeline");
    const above = isFirst ? source.getBoundingClientRect().top + scrollY : 96;
    return `${Math.max(FEWEST, innerHeight - above - below - 8)}px`;
  }

  /**
   * @param {string} label
   * @param {string} symbol
   * @param {() => void} action
   */
  function button(label, symbol, action) {
    const element = document.createElement("button");
    element.ariaLabel = element.title = label;
    element.textContent = symbol;
    element.addEventListener("click", action);
    return element;
  }

  /** @param {HTMLElement} timeline */
  function animate(timeline) {
    const steps = Array.from(timeline.querySelectorAll("li"));
    const lanes = timeline.querySelector(".lanes");
    const sources = Array.from(timeline.closest(".example")?.querySelectorAll("pre") ?? []).filter((it) => it.dataset.file);
    const fold = timeline.closest("details");
    if (!lanes || steps.length === 0 || timeline.classList.contains("live")) return;

    const slider = document.createElement("input");
    Object.assign(slider, { type: "range", min: 0, max: steps.length - 1, ariaLabel: "Step" });
    const counter = document.createElement("output");
    let height = "";

    /** @param {number} wanted */
    const go = (wanted) => {
      slider.valueAsNumber = wanted;
      const now = slider.valueAsNumber;
      counter.value = `${now + 1} of ${steps.length}`;
      steps.forEach((step, position) => step.classList.toggle("now", position === now));
      lanes.querySelectorAll("tr").forEach((row) => markCell(row, Number(steps[now].dataset.column)));
      const isShown = fold?.open ?? true;
      const cell = lanes.querySelector(`[data-step="${now}"]`);
      if (cell && isShown) centre(lanes, cell);
      // A step whose file cannot be read leaves the last one in place, unlit.
      const own = sources.find((source) => source.dataset.file === steps[now].dataset.file);
      const shown = own ?? sources.find((source) => !source.hidden);
      for (const source of sources) {
        source.hidden = source !== shown;
        delete source.dataset.lit;
        if (!isShown) source.style.maxHeight = "";
      }
      if (!shown || !isShown) return;
      // Its height stays while the reader steps, or the controls would move from under the pointer.
      shown.style.maxHeight = height ||= heightFor(shown, timeline);
      if (own) lightLine(own, steps[now]);
    };
    /** @param {number} distance */
    const move = (distance) => go(slider.valueAsNumber + distance);

    const controls = document.createElement("div");
    controls.className = "controls";
    const back = button("Previous step", "‹", () => move(-1));
    controls.append(back, button("Next step", "›", () => move(1)), slider, counter);
    timeline.prepend(controls);
    timeline.classList.add("live");
    // A click anywhere in it then gives it the arrow keys.
    timeline.tabIndex = -1;

    slider.addEventListener("input", () => move(0));
    const refit = () => {
      height = "";
      move(0);
    };
    fold?.addEventListener("toggle", refit);
    addEventListener("resize", refit);
    // A tab that is hidden has no sizes until it is shown.
    if (timeline.closest(".languages")) new ResizeObserver(() => requestAnimationFrame(refit)).observe(controls);
    lanes.addEventListener("click", ({ target }) => {
      const cell = target instanceof Element && target.closest(".lane td");
      if (cell instanceof HTMLTableCellElement) {
        const next = steps.findIndex((step) => Number(step.dataset.column) >= cell.cellIndex - 1);
        go(next < 0 ? steps.length - 1 : next);
      }
      slider.focus({ preventScroll: true });
    });
    (fold ?? timeline).addEventListener("keydown", (/** @type {Event} */ event) => {
      const key = event instanceof KeyboardEvent && !event.altKey ? event.key : "";
      const distance = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!distance) return;
      // mdBook would turn the page.
      event.stopPropagation();
      event.preventDefault();
      move(distance);
    });
    go(Number(timeline.dataset.opening));
  }

  // The second event says that a script has added some.
  for (const type of ["DOMContentLoaded", "timelines"]) {
    document.addEventListener(type, () => {
      for (const timeline of document.querySelectorAll(".timeline")) {
        if (timeline instanceof HTMLElement) animate(timeline);
      }
    });
  }
})();
