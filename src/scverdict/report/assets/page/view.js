// What the reader has chosen. It lives in the address, so it survives a reload and can be sent.
const view = {
  choices: new URLSearchParams(location.hash.slice(1)),
  listeners: [],
  printing: false,

  get(key) {
    return this.choices.get(key) ?? "";
  },

  // An empty value returns a choice to its default.
  set(changes) {
    for (const [key, value] of Object.entries(changes)) {
      if (value) this.choices.set(key, value);
      else this.choices.delete(key);
    }
    history.replaceState(null, "", `#${this.choices}`);
    return this.refresh();
  },

  refresh() {
    return Promise.all(this.listeners.map((listener) => listener()));
  },

  scroll() {
    document.getElementById(this.get("at"))?.scrollIntoView();
  },
};

addEventListener("hashchange", () => {
  view.choices = new URLSearchParams(location.hash.slice(1));
  view.refresh().then(() => view.scroll());
});

// A link changes only the choices that it names.
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-view]");
  if (!link) return;
  event.preventDefault();
  const changes = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
  view.set(changes).then(() => changes.at && view.scroll());
});
