// Tables that sort and page. On paper they are whole.
const collator = new Intl.Collator("en", { numeric: true });
const isMissing = (value) => value === "" || Number.isNaN(value);

function compareValues(a, b, direction) {
  if (isMissing(a) || isMissing(b)) return isMissing(a) - isMissing(b);
  const difference = Number(a) - Number(b);
  return direction * (Number.isNaN(difference) ? collator.compare(a, b) : difference);
}

// The view keeps its order as `<key>.sort`, a column's number from 1 that is negative for descending.
class PagedTable {
  constructor(element, key, { value, line }) {
    Object.assign(this, { element, key, value, line, size: Number(element.dataset.page) });
    element.querySelector("thead").onclick = (event) => {
      const column = event.target.closest("th").cellIndex + 1;
      view.set({ [`${key}.sort`]: this.order === column ? -column : column, [`${key}.page`]: "" });
    };
    for (const button of element.querySelectorAll("[data-step]")) {
      button.onclick = () => view.set({ [`${key}.page`]: this.page + Number(button.dataset.step) });
    }
  }

  sorted(rows) {
    const headers = [...this.element.querySelectorAll("th")];
    this.order = Math.trunc(view.get(`${this.key}.sort`));
    const [column, direction] = [Math.abs(this.order) - 1, Math.sign(this.order)];
    headers.forEach((header, k) => { header.ariaSort = k !== column ? null : direction > 0 ? "ascending" : "descending"; });
    if (!headers[column]) return rows;
    const keyed = rows.map((row) => [this.value(row, column), row]);
    return keyed.sort(([a], [b]) => compareValues(a, b, direction)).map(([, row]) => row);
  }

  show(rows) {
    this.rows = this.sorted(rows);
    const pages = Math.max(1, Math.ceil(rows.length / this.size));
    this.page = Math.min(Math.max(Math.trunc(view.get(`${this.key}.page`)) || 1, 1), pages);
    const shown = view.printing ? this.rows : this.rows.slice((this.page - 1) * this.size, this.page * this.size);
    const lines = document.createDocumentFragment();
    for (const row of shown) lines.append(this.line(row));
    this.element.querySelector("tbody").replaceChildren(lines);
    const count = this.element.querySelector(".count");
    if (!count) return;
    count.textContent = `${rows.length.toLocaleString("en")} ${rows.length === 1 ? "row" : "rows"}, page ${this.page} of ${pages}`;
    const [previous, next] = this.element.querySelectorAll("[data-step]");
    [previous.disabled, next.disabled] = [this.page === 1, this.page === pages];
  }
}

function startTable(element, number) {
  const key = `table${number + 1}`;
  const rows = [...element.querySelectorAll("tbody tr")];
  const search = element.querySelector("input");
  const table = new PagedTable(element, key, { value: (row, column) => row.cells[column].textContent, line: (row) => row });
  search?.addEventListener("input", () => view.set({ [`${key}.find`]: search.value, [`${key}.page`]: "" }));
  let shown;
  view.listeners.push(() => {
    const wanted = JSON.stringify([view.printing, ...["find", "sort", "page"].map((part) => view.get(`${key}.${part}`))]);
    if (wanted === shown) return;
    shown = wanted;
    if (search) search.value = view.get(`${key}.find`);
    const query = view.get(`${key}.find`).trim().toLowerCase();
    table.show(rows.filter((row) => !query || [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(query))));
  });
}
document.querySelectorAll(".table").forEach(startTable);
