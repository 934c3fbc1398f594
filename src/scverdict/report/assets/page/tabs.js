// Menus that show one panel at a time. Those with the same key switch together.
for (const tabs of document.querySelectorAll(".tabs")) {
  const chooser = tabs.querySelector(":scope > .chooser select");
  if (!chooser) continue;
  const panels = [...tabs.querySelectorAll(":scope > .panel")];
  const names = panels.map((panel) => panel.dataset.name);

  chooser.onchange = async () => {
    const top = chooser.getBoundingClientRect().top;
    await view.set({ [tabs.dataset.key]: names[chooser.selectedIndex] });
    scrollBy(0, chooser.getBoundingClientRect().top - top);
  };
  view.listeners.push(() => {
    const named = names.indexOf(view.get(tabs.dataset.key));
    chooser.selectedIndex = named < 0 ? Number(tabs.dataset.opened) : named;
    panels.forEach((panel, k) => { panel.hidden = k !== chooser.selectedIndex; });
  });
}
