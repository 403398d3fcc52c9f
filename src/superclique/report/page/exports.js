// The list as files. Ids and attributes come without control characters, and a note's are spaces.

function download(name, type, text) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([text], { type })) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function geoFeature(features, row, properties) {
  const coordinates = features.paths(row);
  return { type: "Feature", properties, geometry: coordinates.length ? { type: "MultiLineString", coordinates } : null };
}

function geoJson(list) {
  return `{"type":"FeatureCollection","features":[\n${list.map((each) => JSON.stringify(each)).join(",\n")}\n]}\n`;
}

/** A row's fields. With `decision` filled in, in a GIS, the GeoJSON is a file of decisions. */
function recordOf(features, decisions, row) {
  const { scene } = features, kind = features.kind(row), [x, y] = features.middle(row) ?? [null, null];
  const inQuestion = FINDINGS.includes(kind) || kind === "review" || decisions.of(row).decision;
  return {
    id: features.id(row),
    status: kind,
    probability: features.probability(row),
    length: features.length(row),
    ...(scene.inDegrees ? { latitude: y, longitude: x } : { x, y }),
    ...(scene.dates.length ? Object.fromEntries(["date", "after", "by"].map((which) => [which, features.day(row, which)])) : {}),
    ...(scene.zones.length ? { zone: features.zone(row) } : {}),
    ...(scene.pairs.data.length ? { paired_with: features.partners(row).map((other) => features.id(other)).join("; ") } : {}),
    change: inQuestion ? decisions.change(row) : null,
    map_id: features.isOfMap(kind) ? features.id(row) : null,
    ...decisions.of(row),
    ...Object.fromEntries(features.attributes(row)),
  };
}

/** As in io/spreadsheet.py, text that a spreadsheet would run gets an apostrophe in front. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const runs = /^(\s*[=+\-@]|[\t\r])/.test(value) && !/^[+-]?\d+(\.\d+)?$/.test(value);
  return `"${runs ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function xmlText(text) {
  return text.replace(/[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu, " ").replace(/[<>&"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

const EXPORTS = {
  csv(features, decisions, rows) {
    const records = rows.map((row) => recordOf(features, decisions, row));
    const lines = [Object.keys(records[0]), ...records.map(Object.values)].map((cells) => cells.map(csvCell).join(","));
    download("findings.csv", "text/csv", `\uFEFF${lines.join("\r\n")}\r\n`); // the mark tells Excel that it is UTF-8
  },

  geojson(features, decisions, rows) {
    const record = (row) => ({ ...recordOf(features, decisions, row), format_version: features.scene.version });
    download("findings.geojson", "application/geo+json", geoJson(rows.map((row) => geoFeature(features, row, record(row)))));
  },

  /** A waypoint to go to, and a track to walk, for each row. */
  gpx(features, decisions, rows) {
    const at = ([x, y]) => `lat="${y.toFixed(7)}" lon="${x.toFixed(7)}"`, points = [], tracks = [];
    for (const row of rows.filter((each) => features.segments(each).length)) {
      const facts = [lengthText(features.length(row), features.scene.unit), chanceText(features.probability(row)), features.whenText(row), decisions.of(row).note];
      const name = features.kind(row) === "new" ? features.id(row) : `${features.kind(row)} ${features.id(row)}`;
      const words = `<name>${xmlText(name)}</name><desc>${xmlText(facts.filter(Boolean).join(", "))}</desc>`;
      const parts = features.paths(row).map((path) => `<trkseg>${path.map((point) => `<trkpt ${at(point)}/>`).join("")}</trkseg>`);
      points.push(`<wpt ${at(features.middle(row))}>${words}</wpt>\n`);
      tracks.push(`<trk>${words}${parts.join("")}</trk>\n`);
    }
    const head = '<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="superclique" xmlns="http://www.topografix.com/GPX/1/1">\n';
    download("findings.gpx", "application/gpx+xml", `${head}${points.join("")}${tracks.join("")}</gpx>\n`);
  },
};
