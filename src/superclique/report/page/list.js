// The list: filters, order and pages. Users' text is only ever set as textContent or as a value.

const PAGE = 25; // rows; only those on the page exist, so a long list costs nothing
const MOST_PRINTED = 5000; // about a hundred sheets

class FeatureList {
  constructor(root, features, decisions, onPick) {
    Object.assign(this, { root, features, decisions, onPick, key: null, direction: 1, selected: null, unsearched: null });
    this.form = root.querySelector("form");
    this.body = root.querySelector("tbody");
    this.form.onsubmit = (event) => {
      event.preventDefault();
      if (this.rows.length) this.pick(this.rows[0]);
    };
    this.form.oninput = ({ target }) => this.filter(target);
    for (const header of root.querySelectorAll("th[data-key]")) header.onclick = () => this.sortBy(header);
    for (const button of root.querySelectorAll("[data-turn]")) {
      button.onclick = () => {
        this.show(this.page + Number(button.dataset.turn));
        this.body.querySelector(".id").focus();
      };
    }
    for (const button of root.querySelectorAll("[data-export]")) {
      button.onclick = () => EXPORTS[button.dataset.export](features, decisions, this.rows);
    }
    addEventListener("beforeprint", () => this.fillPlainTable(document.getElementById("plain")));
    this.filter();
  }

  /** A search looks at every feature, and the earlier choice comes back when it ends. */
  filter(changed) {
    const { kind, search } = this.form.elements;
    if (changed === search && search.value && this.unsearched === null) [this.unsearched, kind.value] = [kind.value, ""];
    if (changed === search && !search.value) [kind.value, this.unsearched] = [this.unsearched ?? kind.value, null];
    this.rows = this.listed();
    this.show(0, false);
  }

  sortBy(header) {
    const { key, first } = header.dataset;
    this.direction = key === this.key ? -this.direction : Number(first);
    this.key = key;
    this.root.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
    this.filter();
  }

  /** The rows that pass the filters, in order. An id that was typed in full comes first. */
  listed() {
    const { features, decisions, key, direction } = this, { ids, fields, numbers } = features.scene;
    const chosen = Object.fromEntries(new FormData(this.form)), words = chosen.search.trim().toLowerCase();
    const kinds = features.scene.kinds.map((name) => !chosen.kind || chosen.kind.split(" ").includes(name));
    const has = (texts, row) => texts[row].toLowerCase().includes(words), exact = [], rows = [];
    for (let row = 0; row < features.count; row++) {
      if (!kinds[numbers.kind[row]] || (chosen.zone && numbers.zone[row] !== Number(chosen.zone))) continue;
      if (words && !has(ids, row) && !fields.some(({ values }) => has(values, row))) continue;
      if (chosen.least && !(features.length(row) >= Number(chosen.least))) continue;
      if (chosen.decision && (decisions.of(row).decision ?? "open") !== chosen.decision) continue;
      (words && ids[row].toLowerCase() === words ? exact : rows).push(row);
    }
    const { compare } = new Intl.Collator("en", { numeric: true });
    if (key === "id") rows.sort((a, b) => direction * compare(ids[a], ids[b]));
    else if (key) rows.sort((a, b) => direction * (numbers[key][a] - numbers[key][b]));
    return exact.concat(rows);
  }

  /** Show a page. With `pinned`, a selected row that the filters leave out stands above it. */
  show(page, pinned = false) {
    const first = page * PAGE, rows = this.rows.slice(first, first + PAGE), total = this.rows.length;
    const range = `${(first + 1).toLocaleString("en")}\u2013${(first + rows.length).toLocaleString("en")} of ${total.toLocaleString("en")}`;
    this.root.querySelector("footer output").textContent = total ? range : "Nothing to list";
    const [previous, next] = this.root.querySelectorAll("[data-turn]");
    [this.page, previous.disabled, next.disabled] = [page, page === 0, first + rows.length === total];
    for (const button of this.root.querySelectorAll("[data-export]")) button.disabled = !total;
    if (pinned && !rows.includes(this.selected)) rows.unshift(this.selected);
    this.body.replaceChildren(...rows.map((row) => this.line(row)));
    this.root.querySelector(".rows").scrollTop = 0;
    this.open(this.selected);
  }

  line(row) {
    const line = listLine(this.features, this.decisions, row);
    line.onclick = () => this.pick(row);
    line.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], next = step && this.rows[this.rows.indexOf(row) + step];
      if (next === undefined) return;
      event.preventDefault();
      this.pick(next); // which turns the page, if need be
      this.body.querySelector(".selected .id").focus();
    };
    return line;
  }

  /** Mark a row, and unfold its details beneath it. */
  open(row) {
    this.selected = row;
    this.body.querySelector(".details")?.remove();
    for (const line of this.body.querySelectorAll(".line")) {
      const isOpen = Number(line.dataset.row) === row;
      line.classList.toggle("selected", isOpen);
      line.querySelector(".id").setAttribute("aria-expanded", isOpen);
      if (isOpen) line.after(listDetails(this.features, this.decisions, row, line, (other) => this.pick(other)));
    }
  }

  /** Turn to a row, or with null to none. */
  reveal(row) {
    this.open(row);
    if (row === null) return;
    if (!this.body.querySelector(".selected")) {
      const place = this.rows.indexOf(row);
      this.show(place < 0 ? this.page : Math.floor(place / PAGE), true);
    }
    for (const part of [".details", ".selected"]) this.body.querySelector(part).scrollIntoView({ block: "nearest" });
  }

  pick(row) {
    this.reveal(row);
    this.onPick(row);
  }

  /** Paper has no pages to turn, so it gets all the listed rows. */
  fillPlainTable(section) {
    const { features, decisions, rows } = this, body = section.querySelector("tbody");
    body.replaceChildren();
    for (const row of rows.slice(0, MOST_PRINTED)) {
      const line = body.appendChild(document.createElement("tr")), { decision, note } = decisions.of(row);
      const cells = [
        features.id(row),
        features.pen(row).label,
        chanceText(features.probability(row)),
        lengthText(features.length(row), features.scene.unit),
        features.placeText(row),
        [features.zone(row), features.whenText(row), decision, note].filter(Boolean).join(", "),
      ];
      for (const text of cells) line.insertCell().textContent = text;
    }
    const all = rows.length.toLocaleString("en");
    section.querySelector("p").textContent = rows.length > MOST_PRINTED
      ? `The first ${MOST_PRINTED.toLocaleString("en")} of the ${all} listed rows. The CSV holds them all.`
      : `All ${all} listed rows.`;
  }
}
