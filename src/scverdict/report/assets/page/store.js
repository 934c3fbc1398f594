// The page's data, in compressed pieces that are unpacked when first needed.
const unpacked = new Map();

async function unpack(name) {
  const text = atob(document.getElementById(`store/${name}`).text);
  const packed = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) packed[k] = text.charCodeAt(k);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function storedBytes(name) {
  if (!unpacked.has(name)) unpacked.set(name, unpack(name));
  return unpacked.get(name);
}

const storedText = async (name) => new TextDecoder().decode(await storedBytes(name));
