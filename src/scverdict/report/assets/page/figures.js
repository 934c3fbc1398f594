// Drawing and saving figures. A figure is drawn when it nears the window, and again if its width changes.
const { template, colours } = JSON.parse(document.getElementById("theme").text);
const LEGEND_ON_TOP = { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemsizing: "constant" };
const LEAST_PANEL_WIDTH = 130;
const LEAST_SAVED_WIDTH = 640;
const PAUSE = 150;

// plotly reads markup in any string.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

class Figure {
  constructor(element) {
    this.element = element;
    this.plot = element.querySelector(".plot");
    this.name = element.dataset.name;
    this.subject = element.closest(".panel")?.dataset.name ?? "";
    const stored = element.querySelector("script");
    // From a width to plotly's data and layout.
    this.build = stored && ((width) => wrapPanels(JSON.parse(stored.text), width));
    for (const button of element.querySelectorAll("[data-format]")) {
      button.onclick = () => this.save(button.dataset.format);
    }
  }

  // Unless it is `urgent`, the figure waits for a pause in the typing.
  replace({ build, subject, caption, height, leastWidth = 0, mostWidth, urgent }) {
    Object.assign(this, { build, subject, drawnWidth: 0 });
    Object.assign(this.plot.style, { height: `${height}px`, minWidth: `${leastWidth}px`, maxWidth: mostWidth ? `${mostWidth}px` : "" });
    this.element.querySelector("figcaption span").textContent = caption;
    if ((urgent && this.near) || view.printing) {
      this.draw();
    } else {
      clearTimeout(this.timer);
      this.timer = setTimeout(drawNear, PAUSE);
    }
  }

  spec(width) {
    const { data, layout } = this.build(width);
    // Without dragging, a swipe over a figure scrolls the page.
    return { data, layout: { template, dragmode: false, ...layout, width } };
  }

  draw() {
    const width = this.plot.clientWidth;
    if (!width || width === this.drawnWidth || !this.build || !window.Plotly) return;
    const { data, layout } = this.spec(width);
    const first = !this.plot.on;
    this.plot.style.height = `${layout.height}px`;
    Plotly.react(this.plot, data, layout, { displayModeBar: false, showSendToCloud: false });
    if (first) this.plot.on("plotly_click", ({ points }) => this.onPoint?.(points[0]));
    this.drawnWidth = width;
  }

  // On the page the menu says what a figure is of. A saved picture has to say so itself.
  save(format) {
    const width = Math.max(this.plot.clientWidth, LEAST_SAVED_WIDTH);
    const { data, layout } = this.spec(width);
    const text = plain(this.subject || document.title);
    layout.title = { text, font: { size: 14 }, x: 0.01, y: 1, yanchor: "top", pad: { t: 10 } };
    layout.margin = { ...layout.margin, t: (layout.margin?.t ?? 30) + 50 };
    layout.height += 50;
    const size = { width, height: layout.height, scale: format === "png" ? 3 : 1 };
    return Plotly.downloadImage({ data, layout }, { format, filename: fileName(this.name, this.subject), ...size });
  }
}

// A grid of panels takes fewer columns in a narrow window.
function wrapPanels({ data, layout }, width) {
  if (layout.grid) {
    const columns = Math.min(layout.grid.columns, Math.max(1, Math.floor(width / LEAST_PANEL_WIDTH)));
    const rows = Math.ceil(Object.keys(layout).filter((key) => key.startsWith("xaxis")).length / columns);
    layout.height += 150 * (rows - layout.grid.rows);
    Object.assign(layout.grid, { rows, columns });
  }
  return { data, layout };
}

const figures = new Map([...document.querySelectorAll(".figure")].map((element) => [element, new Figure(element)]));
const figureNamed = (name) => figures.get(document.querySelector(`.figure[data-name="${name}"]`));

// One figure at a time, so that each is painted as soon as it is ready.
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
let drawing = Promise.resolve();

function drawNear() {
  for (const figure of figures.values()) {
    if (figure.near) drawing = drawing.then(() => figure.draw()).catch(console.error).then(painted);
  }
  return drawing;
}

const nearness = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) figures.get(target).near = isIntersecting;
  drawNear();
}, { rootMargin: "300px" });
for (const element of figures.keys()) nearness.observe(element);
addEventListener("resize", () => view.printing || drawNear());

async function startPlotly() {
  document.head.append(Object.assign(document.createElement("script"), { text: await storedText("plotly") }));
}
