// The tabs that choose the language of every example that has two.
(() => {
  const CHOICE = "txbarrier-language";
  const NAMES = { rust: "Rust", cuda: "CUDA C++" };

  /** @param {string} language */
  function show(language) {
    for (const example of document.querySelectorAll(".languages > .example")) {
      example.toggleAttribute("hidden", example.getAttribute("data-language") !== language);
    }
    for (const tab of document.querySelectorAll(".languages [role=tab]")) {
      const isChosen = tab.getAttribute("data-language") === language;
      tab.setAttribute("aria-selected", String(isChosen));
      tab.setAttribute("tabindex", isChosen ? "0" : "-1");
    }
  }

  /**
   * The examples above change their height, so this holds the tab where it is on the screen.
   * @param {HTMLElement} tab
   */
  function choose(tab) {
    const language = tab.dataset.language ?? "rust";
    const top = tab.getBoundingClientRect().top;
    show(language);
    localStorage.setItem(CHOICE, language);
    window.scrollBy({ top: tab.getBoundingClientRect().top - top, behavior: "instant" });
    tab.focus({ preventScroll: true });
  }

  /** @param {Element} group */
  function addTabs(group) {
    const list = document.createElement("div");
    Object.assign(list, { role: "tablist", ariaLabel: "Language" });
    const tabs = Object.entries(NAMES).map(([language, name]) => {
      const tab = document.createElement("button");
      Object.assign(tab, { role: "tab", textContent: name });
      tab.dataset.language = language;
      tab.addEventListener("click", () => choose(tab));
      const example = group.querySelector(`.example[data-language=${language}]`);
      example?.setAttribute("role", "tabpanel");
      tab.setAttribute("aria-controls", example?.id ?? "");
      return tab;
    });
    list.addEventListener("keydown", (event) => {
      const other = tabs.findIndex((tab) => tab !== event.target);
      const index = { ArrowLeft: other, ArrowRight: other, Home: 0, End: 1 }[event.key];
      if (index === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
      // mdBook turns the page on an arrow key.
      event.stopPropagation();
      event.preventDefault();
      choose(tabs[index]);
    });
    list.append(...tabs);
    group.prepend(list);
  }

  /** A link to one language's example shows that language on this page. The choice stays for the next. */
  function revealTarget() {
    const target = document.getElementById(location.hash.slice(1));
    if (!target?.matches(".languages > .example[hidden]")) return;
    show(target.dataset.language ?? "rust");
    target.scrollIntoView();
  }

  window.addEventListener("hashchange", revealTarget);
  document.addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll(".languages").forEach(addTabs);
    show(localStorage.getItem(CHOICE) === "cuda" ? "cuda" : "rust");
    revealTarget();
  });
})();
