// Files that the reader takes away. Signs stay in their names, since CD16+ is not CD16-.
const fileName = (...parts) => parts.filter(Boolean).join(" ").replace(/[^\p{L}\p{N}+-]+/gu, "_").slice(0, 120);

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

// As in the output tables, text that a spreadsheet would run gets an apostrophe in front.
function tsvField(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : String(value);
  const text = /^(?![-+]?[\d.]*$)\s*[-+=@]/.test(value) ? `'${value}` : value;
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const tsv = (rows) => rows.map((row) => `${row.map(tsvField).join("\t")}\n`).join("");
