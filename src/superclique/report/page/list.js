// The sortable list of missing, new and doubtful features. Users' text is only ever set as textContent.

const PAGE = 25; // rows; only those on the page exist, so a long list costs nothing
const CHIP = 76; // screen pixels

class ChangeList {
  constructor(root, scene, onPick) {
    Object.assign(this, { root, scene, onPick, page: 0, key: null, direction: 1, selected: null });
    this.search = root.querySelector("[type=search]");
    root.oninput = () => this.show(0);
    for (const header of root.querySelectorAll("th[data-key]")) header.onclick = () => this.sortBy(header);
    for (const button of root.querySelectorAll("[data-turn]")) {
      button.onclick = () => this.show(this.page + Number(button.dataset.turn));
    }
    this.show(0);
  }

  sortBy(header) {
    const { key, first } = header.dataset;
    this.direction = key === this.key ? -this.direction : Number(first);
    this.key = key;
    this.root.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
    this.show(0);
  }

  /** The items that pass the filters, in order. */
  listed() {
    const status = this.root.querySelector("[name=status]:checked").value, words = this.search.value.toLowerCase();
    const items = this.scene.items.filter(
      (item) => (!status || item.status === status) && `${item.id} ${item.about}`.toLowerCase().includes(words),
    );
    const { compare } = new Intl.Collator("en", { numeric: true }), { key, direction } = this;
    const order = (a, b) => (typeof a === "string" ? compare(a, b) : (a ?? -1) - (b ?? -1));
    return key ? items.sort((a, b) => direction * order(a[key], b[key])) : items;
  }

  show(page) {
    const items = this.listed(), first = page * PAGE, last = Math.min(first + PAGE, items.length);
    this.page = page;
    this.root.querySelector("tbody").replaceChildren(...items.slice(first, last).map((item) => this.row(item)));
    this.root.querySelector(".rows").scrollTop = 0;
    const range = `${first + 1}\u2013${last} of ${items.length}`;
    this.root.querySelector("output").textContent = items.length ? range : "Nothing to list";
    const [previous, next] = this.root.querySelectorAll("[data-turn]");
    [previous.disabled, next.disabled] = [page === 0, last === items.length];
  }

  /** Turn to a feature that was picked on the map. */
  reveal(item) {
    this.selected = item;
    if (!item) return this.root.querySelector(".selected")?.classList.remove("selected");
    if (!this.listed().includes(item)) {
      this.search.value = "";
      this.root.querySelector("[name=status]").checked = true;
    }
    this.show(Math.floor(this.listed().indexOf(item) / PAGE));
    this.root.querySelector(".rows").scrollTop = this.root.querySelector(".selected").offsetTop - 120;
  }

  row(item) {
    const row = this.root.querySelector("template").content.firstElementChild.cloneNode(true);
    const pen = this.scene.pens[item.status];
    const texts = {
      id: item.id,
      about: item.about,
      status: pen.label,
      probability: item.probability?.toFixed(2) ?? "",
      length: lengthText(item.length, this.scene.unit),
    };
    for (const [name, text] of Object.entries(texts)) row.querySelector(`.${name}`).textContent = text;
    row.querySelector(".about").title = item.about;
    row.style.setProperty("--colour", pen.colour);
    row.classList.toggle("selected", item === this.selected);
    row.querySelectorAll("canvas").forEach((canvas, marked) => this.drawChip(canvas, item, marked));
    row.onclick = () => {
      this.root.querySelector(".selected")?.classList.remove("selected");
      row.classList.add("selected");
      this.onPick((this.selected = item));
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
    return row;
  }

  /** The data around a feature. It comes twice, since a line drawn on a hedge hides that hedge. */
  drawChip(canvas, item, marked) {
    const { scene } = this, [x, y] = item.centre;
    const surface = openCanvas(canvas, { x, y, zoom: CHIP / item.side }, CHIP, CHIP);
    paintImage(surface, scene, [item]);
    if (!scene.overview) paintStrokes(surface, inView(surface, scene.layers[0]), scene.pens.data.colour, 1);
    if (marked) paintStrokes(surface, inView(surface, outlineOf(scene, item)), scene.pens[item.status].colour, 2);
  }
}
