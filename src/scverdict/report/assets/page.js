"use strict";
// Data is parsed only when its figure scrolls into view or its table is used, so a large report opens at once.
const dataOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

function draw(figure) {
  // The library takes a second to start, which the text and tables need not wait for.
  if (!window.Plotly) {
    document.head.append(Object.assign(document.createElement("script"), { text: document.getElementById("plotly").text }));
  }
  const { data, layout } = dataOf(figure);
  const config = { responsive: true, displayModeBar: false };
  figure.drawn ??= Plotly.newPlot(figure.querySelector(".plot"), data, layout, config);
  return figure.drawn;
}

// One figure at a time, so that each is painted as soon as it is ready.
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done, 20)));
let queue = painted();

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) {
      watcher.unobserve(target);
      queue = queue.then(() => draw(target)).catch(console.error).then(painted);
    }
  }
}, { rootMargin: "300px" });

for (const figure of document.querySelectorAll(".figure")) {
  watcher.observe(figure);
  figure.querySelector(".save").onclick = async () => {
    const plot = await draw(figure);
    const size = { width: plot.clientWidth, height: plot.clientHeight };
    Plotly.downloadImage(plot, { format: "svg", filename: figure.dataset.name, ...size });
  };
}

const collator = new Intl.Collator("en", { numeric: true });

function compareCells(a, b, direction) {
  if (a === "" || b === "") return (a === "") - (b === "");
  const difference = Number(a) - Number(b);
  return direction * (Number.isNaN(difference) ? collator.compare(a, b) : difference);
}

function makeInteractive(figure) {
  const headers = [...figure.querySelectorAll("th")];
  const search = figure.querySelector("input");
  const size = Number(figure.dataset.page);
  let rows, page = 0;

  function refresh() {
    rows ??= dataOf(figure);
    const query = search?.value.trim().toLowerCase() ?? "";
    const found = rows.filter((row) => row.some((cell) => cell.toLowerCase().includes(query)));
    const column = headers.findIndex((header) => header.ariaSort);
    if (column >= 0) {
      const direction = headers[column].ariaSort === "ascending" ? 1 : -1;
      found.sort((a, b) => compareCells(a[column], b[column], direction));
    }
    const pages = Math.max(1, Math.ceil(found.length / size));
    page = Math.min(Math.max(page, 0), pages - 1);
    const body = figure.querySelector("tbody");
    body.replaceChildren();
    for (const row of found.slice(page * size, (page + 1) * size)) {
      const line = body.insertRow();
      row.forEach((text, k) => Object.assign(line.insertCell(), { textContent: text, className: headers[k].className }));
    }
    if (search) figure.querySelector(".controls span").textContent = `${found.length} rows, page ${page + 1} of ${pages}`;
  }

  for (const header of headers) {
    header.onclick = () => {
      const next = header.ariaSort === "ascending" ? "descending" : "ascending";
      headers.forEach((other) => { other.ariaSort = other === header ? next : null; });
      page = 0;
      refresh();
    };
  }
  search?.addEventListener("input", () => { page = 0; refresh(); });
  for (const button of figure.querySelectorAll("[data-step]")) {
    button.onclick = () => { page += Number(button.dataset.step); refresh(); };
  }
}
document.querySelectorAll(".table").forEach(makeInteractive);

const choosers = [...document.querySelectorAll(".chooser select")];
for (const chooser of choosers) {
  chooser.onchange = () => {
    const top = chooser.getBoundingClientRect().top;
    for (const other of choosers) {
      const tabs = other.closest(".tabs");
      const index = other === chooser ? chooser.selectedIndex : [...other.options].findIndex((option) => option.text === chooser.value);
      if (index < 0 || tabs.dataset.label !== chooser.closest(".tabs").dataset.label) continue;
      other.selectedIndex = index;
      tabs.querySelectorAll(":scope > .panel").forEach((panel, k) => { panel.hidden = k !== index; });
    }
    scrollBy(0, chooser.getBoundingClientRect().top - top);
  };
}
