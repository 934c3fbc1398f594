// The page's data, in compressed pieces that are unpacked when first needed.
const unpacked = new Map();

function storedBytes(name) {
  if (!unpacked.has(name)) {
    const text = atob(document.getElementById(`store/${name}`).text);
    const packed = new Uint8Array(text.length);
    for (let k = 0; k < text.length; k++) packed[k] = text.charCodeAt(k);
    const stream = new Response(packed).body.pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(name, new Response(stream).arrayBuffer().then((buffer) => new Uint8Array(buffer)));
  }
  return unpacked.get(name);
}

const storedText = async (name) => new TextDecoder().decode(await storedBytes(name));
