// "Check your kernel": a form for the flags of `txbarrier check`, and its report.
(() => {
  const { element } = machine;

  /** Each flag's name, label and hint. Those of `MORE` stand in a fold. */
  const FIELDS = [
    ["kernel", "Kernel", "the only one"],
    ["grid", "Grid", "N or X,Y,Z"],
    ["block", "Block", "N or X,Y,Z"],
    ["cluster", "Cluster", "N or X,Y,Z"],
    ["shared", "Shared bytes", "0"],
    ["arg", "Arguments", "such as buffer:512 f32:2"],
  ];
  const MORE = [
    ["module", "Module", "N"],
    ["only-blocks", "Only blocks", "such as 0-3,8"],
    ["allow", "Allow", "rule ids, or contested"],
  ];
  const SWITCHES = [
    ["cooperative", "Cooperative launch"],
    ["exhaustive", "Exhaustive"],
    ["warn", "Contested findings are warnings"],
  ];
  /** The flags that may be repeated. */
  const LISTS = ["arg", "allow"];

  /** @param {string[]} field */
  function textField([name, label, placeholder]) {
    const input = element("input", { name, placeholder, spellcheck: false, autocapitalize: "off" });
    return element("label", { className: `field-${name}` }, label, input);
  }

  /** @param {string[]} field */
  const checkbox = ([name, label]) => element("label", { className: "switch" }, element("input", { name, type: "checkbox" }), label);

  /** @param {HTMLFormElement} form */
  function flags(form) {
    /** @param {HTMLInputElement} input */
    const value = ({ name, type, checked, value }) => {
      if (type === "checkbox") return checked;
      // A list may be pasted from a command line, with its flags.
      return LISTS.includes(name) ? value.split(/\s+/).filter((word) => !["", "\\", `--${name}`].includes(word)) : value.trim();
    };
    const inputs = Array.from(form.querySelectorAll("input")).filter((input) => input.name);
    return Object.fromEntries(inputs.map((input) => [input.name, value(input)]));
  }

  /**
   * A diagnostic as the terminal shows it, with a link to its rule.
   * @param {string} text
   */
  function diagnostic(text) {
    const [, level, rule, message, rest] = text.match(/^(\w+)(?:\[([\w.-]+)\])?([^\n]*)(.*)$/s) ?? [];
    const link = rule ? ["[", element("a", { href: `${path_to_root}rule-matrix.html#r-${rule}`, target: "_blank" }, rule), "]"] : [];
    const headline = element("span", {}, element("b", {}, level, ...link), message);
    return element("pre", { className: `diagnostic ${level}`, tabIndex: 0 }, headline, rest);
  }

  /** @param {Checked} answer */
  function report({ diagnostics, exit, figures, report }) {
    const temper = ["keeps", "breaks", ""][exit];
    const href = `data:application/json,${encodeURIComponent(JSON.stringify(report))}`;
    const caption = element(
      "figcaption",
      {},
      element("span", { className: `chip ${temper}` }, exit === 2 ? "no verdict" : report.verdict),
      element("a", { href, download: "report.json" }, "Save as JSON"),
    );
    const summary = element("pre", { className: "summary" }, report.summary);
    return [
      element("figure", { className: "example report" }, caption, ...diagnostics.map(diagnostic), summary),
      element("div", { className: "figures", innerHTML: figures }),
    ];
  }

  /** @param {Element} box */
  function activate(box) {
    const picker = element("input", { type: "file", multiple: true });
    const chosen = element("span", {}, "Drop a .ptx or .launch file here, or choose one");
    const target = element("label", { className: "drop" }, picker, chosen);
    const check = element("button", { disabled: true }, "Check");
    const stop = element("button", { type: "button", disabled: true }, "Stop");
    const status = element("output");
    const more = element("div", { className: "fields" }, ...MORE.map(textField), ...SWITCHES.map(checkbox));
    const form = element(
      "form",
      {},
      target,
      element("div", { className: "fields" }, ...FIELDS.map(textField)),
      element("details", {}, element("summary", {}, "More flags"), more),
      element("p", { className: "actions" }, check, stop, status),
    );
    const results = element("div", { className: "results" });
    box.replaceChildren(form, results);

    /** @type {File[]} */
    let files = [];
    /** The check under way. A new one ends it. @type {ReturnType<typeof machine.start> | undefined} */
    let current;

    /** @param {File} file */
    const read = (file) =>
      file.arrayBuffer().catch(() => {
        throw new Error(`error: cannot read ${file.name}: if it has changed, choose it again`);
      });

    /** @param {ReturnType<typeof machine.start>} started */
    async function run(started) {
      const request = { check: { files: files.map((file) => file.name), form: flags(form) } };
      const [worker, ...contents] = await Promise.all([started, ...files.map(read)]);
      if (current !== started) return [];
      status.value = "Checking";
      stop.disabled = false;
      return report(await worker.ask(request, contents, (progress) => stop.disabled || (status.value = `Checking ${progress}`)));
    }

    /** @param {ReturnType<typeof machine.start>} [next] */
    function replace(next) {
      // A machine that did not load has been reported by its own check.
      current?.then((worker) => worker.end(), () => {});
      current = next;
      stop.disabled = true;
      results.ariaBusy = String(Boolean(next));
    }

    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const [started, start] = [machine.start(), performance.now()];
      replace(started);
      results.replaceChildren();
      status.value = "Loading the machine";
      const shown = await run(started).catch((error) => [machine.failure(error)]);
      if (current !== started) return;
      replace();
      status.value = `Took ${((performance.now() - start) / 1000).toFixed(1)} s`;
      results.replaceChildren(...shown);
      document.dispatchEvent(new Event("timelines"));
    });

    stop.addEventListener("click", async () => {
      check.focus();
      stop.disabled = true;
      status.value = "Stopping";
      (await current)?.stop();
    });

    /** @param {FileList | null | undefined} list */
    function choose(list) {
      if (!list?.length) return;
      const isKernel = (/** @type {File} */ file) => Number(/\.(ptx|launch)$/i.test(file.name));
      files = Array.from(list).sort((a, b) => isKernel(b) - isKernel(a));
      const [kernel, ...others] = files.map((file) => file.name);
      chosen.replaceChildren(element("b", {}, kernel), others.length ? `, with ${others.join(", ")}` : "");
      // The same file can then be chosen again, after it has changed.
      picker.value = "";
      check.disabled = false;
      form.requestSubmit();
    }

    picker.addEventListener("change", () => choose(picker.files));
    // A file that misses the box would replace the page.
    for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      document.addEventListener(type, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        target.classList.toggle("ready", type === "dragover");
        if (type === "drop") choose(event.dataTransfer.files);
      });
    }
    // mdBook would turn the page, or open its search.
    form.addEventListener("keydown", (event) => event.stopPropagation());
  }

  document.addEventListener("DOMContentLoaded", () => {
    if (SITE.hasMachine) document.querySelectorAll(".checker").forEach(activate);
  });
})();
