// The other end of packing.py.

/** A Float32Array of x0, y0, x1, y1 for each segment. */
async function unpackSegments({ count, origin, step, bytes }) {
  const text = atob(bytes);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const stepAt = (plane, i) => {
    const folded = planes[plane * count + i] | (planes[(plane + 4) * count + i] << 8);
    return (folded >> 1) ^ -(folded & 1);
  };
  const segments = new Float32Array(4 * count);
  for (const axis of [0, 1]) {
    let start = 0;
    for (let i = 0; i < count; i++) {
      start = (start + stepAt(axis, i)) & 0xffff;
      segments[4 * i + axis] = origin[axis] + step * start;
      segments[4 * i + 2 + axis] = origin[axis] + step * ((start + stepAt(2 + axis, i)) & 0xffff);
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

/** How far each end moves back to where the map was given: bilinear in a grid of (from, to) pairs. */
function driftOf(segments, grid, side) {
  const drift = new Float32Array(segments.length);
  const [left, top, right, bottom] = [grid[0], grid[1], grid.at(-4), grid.at(-3)];
  const inCells = (value, low, high) => Math.min(Math.max((value - low) / (high - low), 0), 0.99999) * (side - 1);
  for (let i = 0; i < segments.length; i += 2) {
    const u = inCells(segments[i], left, right), v = inCells(segments[i + 1], top, bottom);
    for (let corner = 0; corner < 4; corner++) {
      const across = corner & 1, down = corner >> 1;
      const node = 4 * ((Math.floor(v) + down) * side + Math.floor(u) + across);
      const weight = (across ? u % 1 : 1 - (u % 1)) * (down ? v % 1 : 1 - (v % 1));
      drift[i] += weight * (grid[node + 2] - grid[node]);
      drift[i + 1] += weight * (grid[node + 3] - grid[node + 1]);
    }
  }
  return drift;
}

/** The page's data, with its lines and pictures ready to draw. */
async function unpackScene(scene) {
  scene.overview = await loadPicture(scene.overview);
  scene.atlas = await loadPicture(scene.atlas);
  scene.outlines = await unpackSegments(scene.outlines);
  scene.residuals = await unpackSegments(scene.residuals);
  const grid = scene.drift && (await unpackSegments(scene.drift));
  for (const layer of scene.layers) {
    layer.segments = await unpackSegments(layer);
    if (grid && layer.onMap) layer.drift = driftOf(layer.segments, grid, Math.sqrt(scene.drift.count));
  }
  return scene;
}
