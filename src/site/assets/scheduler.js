// "Be the scheduler": the reader chooses which of an example's threads or copies moves next.
(() => {
  const { element } = machine;

  /** All examples of a page share one worker, and wait their turn. @type {Promise<unknown>} */
  let queue = Promise.resolve();
  /** @type {Awaited<ReturnType<typeof machine.start>> | undefined} */
  let worker;

  /**
   * @param {string} label
   * @param {string} title
   * @param {() => void} onclick
   */
  const button = (label, title, onclick) => element("button", { title, onclick }, label);

  /** @param {Agent} agent */
  const number = (agent) => (agent === "host" ? 0 : "copy" in agent ? agent.copy : agent.thread.thread);

  /**
   * @param {Party} party
   * @param {(choice: Choice) => void} choose
   */
  function partyRow({ agents, subject, action, line, canMove }, choose) {
    const place = element("i", {}, line ? `line ${line}` : "");
    const words = element("span", {}, element("b", {}, subject), " ", element("span", { innerHTML: action }), " ", place);
    const moves = element("span", { className: "moves", role: "group", ariaLabel: subject });
    if (canMove) {
      moves.append(
        button("Step", "Take one step", () => choose({ step: agents })),
        button("Run", "Go on until a wait or a fault", () => choose({ run: agents })),
      );
    }
    if (canMove && agents.length > 1) {
      const which = element("select", { ariaLabel: "Which one" }, ...agents.map((it) => new Option(String(number(it)))));
      moves.append(button("Only", "Have just this one take a step", () => choose({ step: [agents[which.selectedIndex]] })), which);
    }
    const row = element("li", { className: canMove ? "ready" : "" }, moves, words);
    if (line) row.dataset.line = String(line);
    return row;
  }

  /**
   * @param {BarrierState[]} barriers
   * @param {BarrierState[]} before
   */
  function countsTable(barriers, before) {
    const rows = barriers.map((now) => {
      const then = before.find((it) => it.name === now.name);
      const cells = /** @type {const} */ (["phase", "pending", "tx_count"]).map((count) => {
        if (!now.is_mbarrier && count !== "pending") return element("td");
        const text = now.counts_warps ? `${now.pending / 32} ${now.pending === 32 ? "warp" : "warps"}` : String(now[count]);
        return element("td", { className: then?.[count] === now[count] ? "" : "changed" }, text);
      });
      return element("tr", {}, element("th", {}, now.name), ...cells);
    });
    const head = ["barrier", "phase", "pending", "tx-count"].map((name) => element("th", {}, name));
    return element("table", { className: "counts", hidden: rows.length === 0 }, element("tr", {}, ...head), ...rows);
  }

  /** @param {Position} position */
  function ending({ findings, obstacle, isOver }) {
    if (obstacle) return `<p class="ending">No verdict: ${obstacle}</p>`;
    if (findings.length > 0) return findings.map((finding) => finding.html).join("");
    return isOver ? '<p class="ending">This schedule has ended with no fault.</p>' : "";
  }

  /** @param {HTMLDetailsElement} fold */
  function activate(fold) {
    const example = fold.closest(".example");
    const source = example?.querySelector("pre");
    /** The start, and where each choice has led. @type {{ choice?: Choice, position: Position }[]} */
    const path = [];
    /** The changes that are in the queue. */
    let waiting = 0;

    const undo = button("Undo", "Take the last choice back (←)", () => act(() => path.length > 1 && path.pop()));
    const restart = button("Restart", "Go back to the start (Home)", () => act(() => path.splice(1)));
    const finish = button("Finish", "Let the machine schedule the rest (End)", () => choose("finish"));
    const hint = element("span", { className: "keys" }, "↑ ↓ choose, → steps, ← undoes");
    const parties = element("ul", { className: "parties" });
    const state = element("div", { ariaLive: "polite" }, element("p", { className: "ending" }, "Loading the machine"));
    const history = element("ol", { className: "history", reversed: true, ariaLabel: "The steps so far, the latest first" });
    const box = element("div", { tabIndex: -1 }, element("p", { className: "actions" }, undo, restart, finish, hint), parties, state, history);
    fold.append(box);

    /**
     * @param {number} line
     * @param {string} how
     */
    function light(line, how = "step") {
      if (!source || !line) return;
      source.style.setProperty("--line", String(line - 1));
      source.dataset.lit = how;
      source.scrollTop = (line - 1) * parseFloat(getComputedStyle(source).lineHeight) - source.clientHeight / 2;
    }

    const steps = () => Array.from(parties.querySelectorAll(".ready")).flatMap((row) => row.querySelector("button") ?? []);

    function show() {
      const [{ position }, before] = [path[path.length - 1], path.at(-2)?.position];
      const rows = Array.from(parties.children);
      const focused = rows.findIndex((row) => row.contains(document.activeElement));
      const column = Array.from(rows[focused]?.querySelectorAll("button") ?? []).findIndex((it) => it === document.activeElement);
      const hadFocus = box.contains(document.activeElement);

      parties.replaceChildren(...position.parties.map((party) => partyRow(party, choose)));
      state.replaceChildren(countsTable(position.barriers, before?.barriers ?? []), element("div", { innerHTML: ending(position) }));
      const events = path.flatMap((it) => it.position.events).reverse();
      history.replaceChildren(
        ...events.map(({ line, html }, age) =>
          element("li", { className: age < position.events.length ? "new" : "", innerHTML: `${html} <i>line ${line}</i>` }),
        ),
      );
      undo.disabled = restart.disabled = path.length === 1;
      finish.disabled = position.isOver;

      // The focus stays in its row, or else goes to the next that can move.
      if (hadFocus && !box.querySelector(":focus:enabled")) {
        const ready = Array.from(parties.children).slice(Math.max(focused, 0)).find((row) => row.matches(".ready"));
        const buttons = ready?.querySelectorAll("button") ?? [];
        (buttons[column] ?? buttons[0] ?? steps()[0] ?? box).focus({ preventScroll: true });
      }
      const fault = position.findings.at(-1);
      if (fault && position.findings.length > (before?.findings.length ?? 0)) light(fault.line, "fault");
      else if (!parties.contains(document.activeElement)) light(position.parties.find((it) => it.canMove)?.line ?? events[0]?.line);
    }

    /** @param {() => unknown} change */
    function act(change) {
      box.ariaBusy = String(++waiting > 0);
      queue = queue
        .then(change)
        .then(show)
        .catch((error) => state.replaceChildren(machine.failure(error)))
        .then(() => (box.ariaBusy = String(--waiting > 0)));
    }

    /** @param {Choice} [choice] */
    function choose(choice) {
      act(async () => {
        const launch = await machine.load(example?.id ?? "");
        worker ??= await machine.start();
        const choices = [...path.map((it) => it.choice), choice].filter(Boolean);
        path.push({ choice, position: await worker.ask({ schedule: { example: launch, choices } }) });
      });
    }

    for (const type of ["focusin", "pointermove"]) {
      parties.addEventListener(type, ({ target }) => light(Number(/** @type {Element} */ (target).closest("li")?.dataset.line)));
    }
    fold.addEventListener("keydown", (event) => {
      if (!fold.open || event.altKey || event.target instanceof HTMLSelectElement) return;
      const all = steps();
      const at = all.findIndex((step) => step.parentElement?.contains(document.activeElement));
      const action = {
        ArrowDown: () => all[(at + 1) % all.length]?.focus(),
        ArrowUp: () => all.at(Math.max(at, 0) - 1)?.focus(),
        ArrowRight: () => (at < 0 ? all[0]?.focus() : all[at].click()),
        ArrowLeft: () => undo.click(),
        Home: () => restart.click(),
        End: () => finish.click(),
      }[event.key];
      if (!action) return;
      event.preventDefault();
      action();
    });
    fold.addEventListener("toggle", () => {
      if (fold.open) return path.length > 0 ? act(() => {}) : choose();
      if (!example?.querySelector(".fold[open] .timeline")) delete source?.dataset.lit;
    });
  }

  document.addEventListener("DOMContentLoaded", () => {
    for (const fold of document.querySelectorAll("details")) {
      if (!fold.matches(".scheduler")) continue;
      fold.hidden = false;
      fold.querySelector("summary")?.addEventListener("click", () => activate(fold), { once: true });
    }
  });
})();
