// Drawing on a canvas. A camera is the point {x, y} in its middle, and `zoom`: screen pixels for each unit.

const MOST_STROKES = 25000; // more lines than this in view are drawn as dots, which is far quicker

/** Size a canvas for the screen, and return what the other functions draw with. */
function openCanvas(canvas, camera, width, height) {
  const ratio = Math.min(devicePixelRatio, 2);
  canvas.width = Math.round(width * ratio);
  canvas.height = Math.round(height * ratio);
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.lineCap = "round";
  const { zoom } = camera;
  return { context, width, height, zoom, left: camera.x - width / 2 / zoom, top: camera.y - height / 2 / zoom };
}

/** The image's overview, and over it some `chips`, where they are sharper. */
function paintImage({ context, width, height, zoom, left, top }, scene, chips) {
  const { overview, atlas } = scene.pictures;
  context.fillStyle = scene.background;
  context.fillRect(0, 0, width, height);
  if (!overview) return;
  const scale = scene.factor * zoom;
  context.drawImage(overview, -left * zoom, -top * zoom, overview.width * scale, overview.height * scale);
  for (const { at, centre, side } of chips) {
    const x = (centre[0] - side / 2 - left) * zoom, y = (centre[1] - side / 2 - top) * zoom, size = side * zoom;
    if (x < width && y < height && x > -size && y > -size) {
      context.drawImage(atlas, ...at, scene.chipSize, scene.chipSize, x, y, size, size);
    }
  }
}

/** The segments in view, in screen pixels, moved by the share `back` of the way to where they lay `before`. */
function inView({ width, height, zoom, left, top }, layer, back = 0) {
  const { segments } = layer, before = layer.before ?? segments, stay = 1 - back;
  const shown = (layer.buffer ??= new Float32Array(segments.length));
  let end = 0;
  for (let i = 0; i < segments.length; i += 4) {
    const y0 = (stay * segments[i + 1] + back * before[i + 1] - top) * zoom;
    const y1 = (stay * segments[i + 3] + back * before[i + 3] - top) * zoom;
    if ((y0 < 0 && y1 < 0) || (y0 > height && y1 > height)) continue;
    const x0 = (stay * segments[i] + back * before[i] - left) * zoom;
    const x1 = (stay * segments[i + 2] + back * before[i + 2] - left) * zoom;
    if ((x0 < 0 && x1 < 0) || (x0 > width && x1 > width)) continue;
    shown[end++] = x0;
    shown[end++] = y0;
    shown[end++] = x1;
    shown[end++] = y1;
  }
  return shown.subarray(0, end);
}

function paintStrokes({ context }, lines, colour, width) {
  context.beginPath();
  for (let i = 0; i < lines.length; i += 4) {
    context.moveTo(lines[i], lines[i + 1]);
    context.lineTo(lines[i + 2], lines[i + 3]);
  }
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke();
}

/** A ring at each end of a line, which leaves the line itself to be seen. */
function paintEnds({ context }, lines, colour) {
  Object.assign(context, { strokeStyle: colour, lineWidth: 1.5 });
  for (const at of lines.length ? [0, lines.length - 2] : []) {
    context.beginPath();
    context.arc(lines[at], lines[at + 1], 3.5, 0, 2 * Math.PI);
    context.stroke();
  }
}

/** Layers of {lines, pen} as a dot for each pixel of their length, more opaque for a wider pen. */
function paintDots({ context, width, height }, layers) {
  const sheet = new OffscreenCanvas(width, height), dots = new ImageData(sheet.width, sheet.height);
  const pixels = new Uint32Array(dots.data.buffer), columns = sheet.width, rows = sheet.height;
  for (const { lines, pen } of layers) {
    const channels = [1, 3, 5].map((at) => parseInt(pen.colour.slice(at, at + 2), 16));
    const [colour] = new Uint32Array(new Uint8ClampedArray([...channels, 100 * pen.width]).buffer);
    for (let i = 0; i < lines.length; i += 4) {
      const dx = lines[i + 2] - lines[i], dy = lines[i + 3] - lines[i + 1];
      const steps = Math.min(Math.ceil(Math.max(Math.abs(dx), Math.abs(dy))), columns);
      for (let step = 0.5; step < steps; step++) {
        const x = lines[i] + (dx * step) / steps, y = lines[i + 1] + (dy * step) / steps;
        if (x >= 0 && y >= 0 && x < columns && y < rows) pixels[(y | 0) * columns + (x | 0)] = colour;
      }
    }
  }
  sheet.getContext("2d").putImageData(dots, 0, 0);
  context.drawImage(sheet, 0, 0);
}

/** Layers of {lines, pen}: thinner as they crowd, and at last as dots. */
function paintLayers(surface, layers) {
  const count = layers.reduce((sum, { lines }) => sum + lines.length / 4, 0);
  if (count > MOST_STROKES) return paintDots(surface, layers);
  const weight = Math.min(Math.max(Math.sqrt(1200 / count), 0.55), 1.3);
  for (const { lines, pen } of layers) paintStrokes(surface, lines, pen.colour, weight * pen.width);
}

/** Arrows along `lines`, each with a head and a dark edge. */
function paintArrows(surface, lines, pen) {
  const strokes = [];
  for (let i = 0; i < lines.length; i += 4) {
    const [x0, y0, x1, y1] = lines.subarray(i, i + 4);
    const angle = Math.atan2(y1 - y0, x1 - x0), head = Math.min(7, Math.hypot(x1 - x0, y1 - y0) / 2);
    strokes.push(x0, y0, x1, y1);
    for (const turn of [-0.45, 0.45]) {
      strokes.push(x1, y1, x1 - head * Math.cos(angle + turn), y1 - head * Math.sin(angle + turn));
    }
  }
  paintStrokes(surface, strokes, "#000c", pen.width + 2.5);
  paintStrokes(surface, strokes, pen.colour, pen.width);
}

/** A label on a dark ground, with its middle at x, y. */
function paintLabel({ context }, text, x, y) {
  Object.assign(context, { font: "13px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", fillStyle: "#171b22d8" });
  const width = context.measureText(text).width + 14;
  context.fillRect(x - width / 2, y - 11, width, 22);
  context.fillStyle = "#fff";
  context.fillText(text, x, y);
}

/** The scale bar is part of the picture, so that it stays true on paper. */
function paintScale(surface, { ground, unit }) {
  const perPixel = ground / surface.zoom, power = 10 ** Math.floor(Math.log10(130 * perPixel));
  const length = power * [5, 2, 1].find((step) => step * power <= 130 * perPixel);
  const end = 16 + length / perPixel, y = surface.height - 16, bar = [16, y - 6, 16, y, 16, y, end, y, end, y, end, y - 6];
  paintStrokes(surface, bar, "#171b22", 5);
  paintStrokes(surface, bar, "#fff", 2);
  paintLabel(surface, lengthText(length, unit), (16 + end) / 2, y - 19);
}
