// Marks the tables of text that have too many columns for a phone. There each row becomes a paragraph, with labels.
document.addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll("table")) {
    const heads = Array.from(table.tHead?.rows[0].cells ?? []);
    // Figures are compared down their columns, and a wider table is a grid of short words.
    const hasFigures = heads.some((head) => head.style.textAlign === "right");
    if (!table.matches(".table-wrapper:not(.matrix) > table") || hasFigures || heads.length < 3 || heads.length > 5) continue;
    table.classList.add("stacks");
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = heads[cell.cellIndex]?.textContent ?? "";
  }
});
