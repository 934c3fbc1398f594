// Opening and printing the page.

// A browser prints without waiting for anything, so all that follows must happen at once.
function setPrinting(printing) {
  view.printing = printing;
  document.body.classList.toggle("printing", printing);
  view.refresh();
  for (const table of document.querySelectorAll("table")) {
    table.style.zoom = "";
    const room = table.parentElement.clientWidth / table.offsetWidth;
    if (printing && room < 1) table.style.zoom = 0.98 * room;
  }
  if (printing) figures.forEach((figure) => figure.draw());
  else drawNear();
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));

// A page counts as loading while it fetches a picture. Empty ones keep it so until the work is done, so
// that whatever waits for the page, to print it for one, also waits for its data to be unpacked.
function whileLoading(work) {
  let working = true;
  const hold = () => working && Object.assign(new Image(), { onerror: hold, src: `data:,${Math.random()}` });
  hold();
  return work().finally(() => { working = false; });
}

whileLoading(async () => {
  const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
  await Promise.all([view.refresh(), startPlotly(), document.getElementById("explorer") && startExplorer()]);
  // After a reload the browser itself returns to where the reader was.
  if (!reloaded) view.scroll();
  drawNear();
});
