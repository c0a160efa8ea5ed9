// Boxes that scroll sideways: a table says that it does, and all keep the arrow keys to themselves.
(() => {
  /** @param {HTMLElement} box */
  function signScrolling(box) {
    const update = () => {
      const hidden = box.scrollWidth - box.clientWidth;
      box.classList.toggle("scrolls", hidden > 1);
      box.classList.toggle("more", hidden - box.scrollLeft > 1);
      box.tabIndex = hidden > 1 ? 0 : -1;
    };
    box.addEventListener("scroll", update);
    // The sign changes the box's height, which an observer must not do while it is being called.
    const observer = new ResizeObserver(() => requestAnimationFrame(update));
    for (const observed of [box, ...box.children]) observer.observe(observed);
  }

  /** @param {KeyboardEvent} event */
  function keepArrowKeys(event) {
    const box = event.target instanceof Element && event.target.closest(".example, pre, .scrolls");
    // mdBook would turn the page.
    if (box && ["ArrowLeft", "ArrowRight"].includes(event.key)) event.stopPropagation();
  }

  document.addEventListener("DOMContentLoaded", () => {
    document.querySelector("main")?.addEventListener("keydown", keepArrowKeys);
    for (const box of document.querySelectorAll(".table-wrapper, .counts")) {
      if (box instanceof HTMLElement) signScrolling(box);
    }
    // A click gives a box the focus only if it has an index.
    for (const box of document.querySelectorAll(".example, .failure, main pre > code")) {
      if (box instanceof HTMLElement) box.tabIndex = box.scrollWidth > box.clientWidth ? 0 : -1;
    }
  });
})();
