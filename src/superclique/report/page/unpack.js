// The other end of packing.py.

async function inflate(base64) {
  const text = atob(base64), packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackInts(base64) {
  const planes = await inflate(base64), count = planes.length / 4, values = new Int32Array(count);
  for (let i = 0; i < count; i++) {
    const folded = planes[i] | (planes[count + i] << 8) | (planes[2 * count + i] << 16) | (planes[3 * count + i] << 24);
    values[i] = (folded >>> 1) ^ -(folded & 1);
  }
  return values;
}

async function unpackTexts(base64) {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(await inflate(base64)).split("\n");
}

/** x0, y0, x1, y1 for each segment. */
async function unpackSegments({ origin, step, ints }) {
  const steps = await unpackInts(ints), count = steps.length / 4, segments = new Float64Array(steps.length);
  for (const axis of [0, 1]) {
    for (let i = 0, at = 0; i < 2 * count; i++) {
      at += steps[(2 * axis + (i & 1)) * count + (i >> 1)];
      segments[2 * i + axis] = origin[axis] + step * at;
    }
  }
  return segments;
}

function loadPicture(url) {
  return url && new Promise((resolve) => {
    const picture = new Image();
    picture.onload = () => resolve(picture);
    picture.src = url;
  });
}

/** Points x, y, x, y... through a mapping that is given at the nodes of a square grid over `box`. */
function throughGrid(points, nodes, [left, top, right, bottom]) {
  const mapped = new Float64Array(points.length), side = Math.sqrt(nodes.length / 2);
  for (let i = 0; i < points.length; i += 2) {
    const u = ((points[i] - left) / (right - left)) * (side - 1), v = ((points[i + 1] - top) / (bottom - top)) * (side - 1);
    const column = Math.min(Math.max(Math.floor(u), 0), side - 2), row = Math.min(Math.max(Math.floor(v), 0), side - 2);
    for (let corner = 0; corner < 4; corner++) {
      const across = corner & 1, down = corner >> 1, node = 2 * ((row + down) * side + column + across);
      const weight = (across ? u - column : 1 - u + column) * (down ? v - row : 1 - v + row);
      mapped[i] += weight * nodes[node];
      mapped[i + 1] += weight * nodes[node + 1];
    }
  }
  return mapped;
}

async function unpackEach(packed, unpack) {
  for (const name in packed) packed[name] &&= await unpack(packed[name]);
}

/** The page's data, with its columns, lines and pictures ready to use. */
async function unpackScene(scene) {
  await unpackEach(scene.pictures, loadPicture);
  await unpackEach(scene.lines, unpackSegments);
  await unpackEach(scene.numbers, unpackInts);
  await unpackEach(scene.pairs, unpackInts);
  scene.ids = await unpackTexts(scene.ids);
  for (const field of scene.fields) field.values = await unpackTexts(field.values);
  return scene;
}
