// What the reader decides. io/decisions.py reads the file that this saves.

class Decisions {
  made = new Map();
  unsaved = false;

  constructor(root, features) {
    Object.assign(this, { root, features, earlier: features.scene.decisions, key: `superclique ${features.scene.key}` });
    root.querySelector("button").onclick = () => this.save();
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    addEventListener("storage", () => this.recall()); // or this tab would overwrite those made in another
    this.recall();
  }

  /** The browser keeps them over a reload, where it is allowed to. */
  recall() {
    try {
      const { made, unsaved } = JSON.parse(localStorage.getItem(this.key));
      Object.assign(this, { made: new Map(made), unsaved });
    } catch {} // there are none
    this.show();
  }

  /** What a row's decision is about: "gone" or "new". */
  change(row) {
    return this.features.kind(row) === "new" ? "new" : "gone";
  }

  /** A row's {decision, note, decided}: the reader's, or else the one that the match was given. */
  of(row) {
    const own = this.made.get(row), given = this.earlier[this.features.numbers.settled[row]]?.properties;
    if (own?.decision || !given) return own ?? { decision: null, note: "", decided: null };
    const agrees = (given.decision === "confirmed") === (given.change === this.change(row));
    return { decision: agrees ? "confirmed" : "wrong", note: given.note, decided: given.decided };
  }

  set(row, changed) {
    const now = new Date(), decided = new Date(now - 60000 * now.getTimezoneOffset()).toISOString().slice(0, 10);
    const entry = { ...this.of(row), ...changed, decided };
    if (entry.decision || entry.note) this.made.set(row, entry);
    else this.made.delete(row);
    this.keep(true);
  }

  keep(unsaved) {
    this.unsaved = unsaved;
    try {
      localStorage.setItem(this.key, JSON.stringify({ made: [...this.made], unsaved }));
    } catch {} // the page then asks before it is left
    this.show();
  }

  show() {
    const count = this.earlier.length + [...this.made.values()].filter(({ decision }) => decision).length;
    this.root.querySelector("output").textContent = `${count} decided${this.unsaved ? ", not yet saved" : ""}`;
    this.root.querySelector("button").disabled = !count && !this.unsaved;
    this.root.classList.toggle("unsaved", this.unsaved);
  }

  /** Every earlier decision goes along. A later row overrules, so a gap comes after its hedge. */
  save() {
    const { features } = this, rows = [...this.made.keys()].sort((a, b) => features.length(b) - features.length(a));
    const made = rows.map((row) => {
      const change = this.change(row), map_id = change === "gone" ? features.id(row) : null;
      return geoFeature(features, row, { change, map_id, ...this.made.get(row), format_version: features.scene.version });
    });
    download("decisions.geojson", "application/geo+json", geoJson([...this.earlier, ...made]));
    this.keep(false);
  }
}
