// Makes every table sort by its headings and save as CSV. The pages are whole without this.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

function isText(cell) {
  return cell.classList.contains("text");
}

// Marks such as ≈ and units are left out. A dash is unknown, and gives NaN.
function numberIn(cell) {
  const found = cell.textContent.replaceAll(",", "").match(/-?\d+(\.\d+)?/);
  return found ? Number(found[0]) : NaN;
}

function compare(a, b, direction) {
  if (isText(a)) return direction * collator.compare(a.textContent, b.textContent);
  const [first, second] = [numberIn(a), numberIn(b)];
  // What is unknown comes last either way.
  if (isNaN(first) || isNaN(second)) return isNaN(first) - isNaN(second);
  return direction * (first - second);
}

function sortBy(table, heading) {
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : isText(heading);
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const body = table.tBodies[0];
  const totals = [...body.querySelectorAll(".total")];
  const rows = [...body.rows].filter((row) => !totals.includes(row));
  const column = heading.cellIndex;
  rows.sort((a, b) => compare(a.cells[column], b.cells[column], ascending ? 1 : -1));
  for (const row of [...rows, ...totals]) {
    row.classList.remove("starts-group");
    body.append(row);
  }
}

function csvCell(cell) {
  let text = cell.textContent;
  if (cell.tagName === "TD" && !isText(cell)) {
    text = text === "–" ? "" : text.replace(/(?<=\d),(?=\d{3})|≈/g, "");
  } else if (/^\s*[=+\-@]/.test(text)) {
    // A spreadsheet would run it as a formula.
    text = "'" + text;
  }
  return /[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save(table, title) {
  const lines = [...table.rows].map((row) => [...row.cells].map(csvCell).join(",") + "\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = title.toLowerCase().replace(/[^a-z0-9]+/g, "-") + ".csv";
  link.click();
  URL.revokeObjectURL(link.href);
}

function button(text, action) {
  const made = document.createElement("button");
  made.type = "button";
  made.textContent = text;
  made.addEventListener("click", action);
  return made;
}

for (const table of document.querySelectorAll("main table")) {
  for (const heading of table.tHead.rows[0].cells) {
    if (!heading.textContent) continue;
    heading.replaceChildren(button(heading.textContent, () => sortBy(table, heading)));
  }
  const title = (table.closest("section")?.querySelector("h2") ?? document.querySelector("h1")).textContent;
  const saver = button("Save this table as CSV", () => save(table, title));
  saver.className = "save";
  table.parentElement.after(saver);
}
