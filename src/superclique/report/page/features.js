// The features and findings, as numbered rows of a table that is kept by columns: there may be a million.

const FINDINGS = ["missing", "gap", "new"];

class Features {
  constructor(scene) {
    Object.assign(this, { scene, numbers: scene.numbers, count: scene.numbers.kind.length });
    this.first = new Int32Array(this.count + 1); // each row's first segment
    scene.numbers.segments.forEach((count, row) => (this.first[row + 1] = this.first[row] + count));
    this.chips = new Map(scene.chips.map((chip) => [chip.row, chip]));
  }

  id(row) { return this.scene.ids[row]; }
  kind(row) { return this.scene.kinds[this.numbers.kind[row]]; }
  pen(row) { return this.scene.pens[this.kind(row)]; }
  length(row) { return this.numbers.length[row] < 0 ? null : Number((this.numbers.length[row] * this.scene.lengthStep).toPrecision(9)); }
  probability(row) { return this.numbers.probability[row] < 0 ? null : this.numbers.probability[row] / 100; }
  zone(row) { return this.scene.zones[this.numbers.zone[row]] ?? null; }
  /** `which` is "date", "after" or "by". */
  day(row, which) { return this.scene.dates[this.numbers[which][row]] ?? null; }
  attributes(row) { return this.scene.fields.map(({ name, values }) => [name, values[row]]); }
  segments(row) { return this.scene.lines.rows.subarray(4 * this.first[row], 4 * this.first[row + 1]); }

  /** The rows of the other map that a row is paired with. */
  partners(row) {
    if (!this.paired) {
      const { data, map } = this.scene.pairs;
      this.paired = new Map();
      const add = (one, other) => this.paired.get(one)?.push(other) ?? this.paired.set(one, [other]);
      data.forEach((one, pair) => (add(one, map[pair]), add(map[pair], one)));
    }
    return this.paired.get(row) ?? [];
  }

  /** The lines of each kind, with the row of each segment and its way back to where the map was given. */
  layers() {
    const { lines, kinds, grid } = this.scene, { kind, segments: counts } = this.numbers;
    return kinds.map((name, code) => {
      const count = counts.reduce((sum, own, row) => sum + (kind[row] === code ? own : 0), 0);
      const layer = { name, segments: new Float64Array(4 * count), rows: new Int32Array(count) };
      for (let row = 0, end = 0; end < count; row++) {
        if (kind[row] !== code) continue;
        for (let i = 4 * this.first[row]; i < 4 * this.first[row + 1]; i++) layer.segments[4 * end + i - 4 * this.first[row]] = lines.rows[i];
        layer.rows.fill(row, end, (end += counts[row]));
      }
      if (lines.before && this.isOfMap(name)) layer.before = throughGrid(layer.segments, lines.before, grid);
      return layer;
    });
  }

  isOfMap(kind) { return kind !== "data" && kind !== "new"; }

  /** One row as a layer. */
  outline(row) {
    const { lines, grid } = this.scene, segments = this.segments(row);
    return { segments, before: lines.before && this.isOfMap(this.kind(row)) ? throughGrid(segments, lines.before, grid) : null };
  }

  /** The square that shows a row with its surroundings, or null if it lies outside the picture. */
  square(row) {
    const segments = this.segments(row), low = [Infinity, Infinity], high = [-Infinity, -Infinity];
    segments.forEach((value, i) => {
      low[i & 1] = Math.min(low[i & 1], value);
      high[i & 1] = Math.max(high[i & 1], value);
    });
    const side = Math.max(1.5 * (high[0] - low[0]), 1.5 * (high[1] - low[1]), this.scene.leastSide);
    return segments.length ? { centre: [(low[0] + high[0]) / 2, (low[1] + high[1]) / 2], side } : null;
  }

  /** A row's lines on the ground, as lists of [longitude, latitude], or of the map's own [x, y]. */
  paths(row) {
    const { lines, grid, inDegrees, placeDigits } = this.scene, end = 4 * this.first[row + 1];
    const places = end <= lines.exact.length
      ? lines.exact.subarray(4 * this.first[row], end)
      : throughGrid(this.segments(row), lines.places, grid);
    const point = (i) => [inDegrees ? ((places[i] + 540) % 360) - 180 : places[i], places[i + 1]].map((v) => Number(v.toFixed(placeDigits)));
    const paths = [];
    for (let i = 0; i < places.length; i += 4) {
      if (places[i] !== places[i - 2] || places[i + 1] !== places[i - 1]) paths.push([point(i)]);
      paths.at(-1).push(point(i + 2));
    }
    return paths;
  }

  /** The point half way along a row, or null. */
  middle(row) {
    const segments = this.segments(row), sizes = [];
    for (let i = 0; i < segments.length; i += 4) sizes.push(Math.hypot(segments[i + 2] - segments[i], segments[i + 3] - segments[i + 1]));
    let rest = sizes.reduce((a, b) => a + b, 0) / 2, step = 0;
    for (const path of this.paths(row)) {
      for (let k = 1; k < path.length; k++, rest -= sizes[step++]) {
        if (rest > sizes[step]) continue;
        const share = rest / sizes[step] || 0;
        return path[k].map((v, axis) => Number((share * v + (1 - share) * path[k - 1][axis]).toFixed(this.scene.placeDigits)));
      }
    }
    return null;
  }

  /** That point as people type it into a phone: the latitude first. */
  placeText(row) {
    const point = this.middle(row);
    return !point ? "" : this.scene.inDegrees ? `${point[1].toFixed(5)}, ${point[0].toFixed(5)}` : point.join(", ");
  }

  whenText(row) {
    const [after, by] = [this.day(row, "after"), this.day(row, "by")];
    return after && by ? `between ${after} and ${by}` : by ? `by ${by}` : "";
  }
}

function lengthText(length, unit) {
  if (length === null) return "";
  const [value, name] = unit === "m" && length >= 1000 ? [length / 1000, "km"] : [length, unit];
  return `${value.toLocaleString("en", { maximumSignificantDigits: 3 })} ${name}`;
}

/** A probability is never shown as certain. */
function chanceText(probability) {
  return probability === null ? "" : probability > 0.99 ? ">99 %" : probability < 0.01 ? "<1 %" : `${Math.round(100 * probability)} %`;
}
