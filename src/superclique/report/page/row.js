// One row of the list, and the details that unfold beneath it.

const CHIP = 76; // screen pixels, as in report.css
const TALLEST_BAR = 6; // nats; more evidence on one date draws no higher
const CHOICES = {
  gone: { confirmed: "It is gone", wrong: "It is there" },
  new: { confirmed: "Add it", wrong: "Leave it out" },
};

function fromTemplate(name, texts) {
  const element = document.getElementById(name).content.firstElementChild.cloneNode(true);
  for (const [part, text] of Object.entries(texts)) element.querySelector(`.${part}`).textContent = text;
  return element;
}

function listLine(features, decisions, row) {
  const paired = features.partners(row).map((other) => features.id(other)).join(", ");
  const attributes = features.attributes(row).filter(([, value]) => value).map((pair) => pair.join(": "));
  const about = [features.day(row, "date"), features.zone(row), paired && `paired with ${paired}`, ...attributes];
  const line = fromTemplate("line", {
    id: features.id(row),
    about: about.filter(Boolean).join(" \u00b7 "),
    status: features.pen(row).label,
    mark: decisions.of(row).decision ?? "",
    probability: chanceText(features.probability(row)),
    length: lengthText(features.length(row), features.scene.unit),
  });
  line.dataset.row = row;
  line.style.setProperty("--colour", features.pen(row).colour);
  line.querySelectorAll("figure").forEach((figure, second) => drawChip(figure, features, row, second));
  return line;
}

/** The data around a row: before and after a dated change, or else bare and marked, for a line hides its hedge. */
function drawChip(figure, features, row, second) {
  const { scene } = features, chip = features.chips.get(row), square = chip ?? features.square(row);
  if (!square) return figure.remove();
  const [x, y] = square.centre, dated = chip?.before;
  const surface = openCanvas(figure.querySelector("canvas"), { x, y, zoom: CHIP / square.side }, CHIP, CHIP);
  paintImage(surface, scene, chip ? [dated && !second ? { ...chip, at: chip.before } : chip] : []);
  if (scene.data) paintStrokes(surface, inView(surface, scene.data), scene.pens.data.colour, 1);
  const lines = inView(surface, { segments: features.segments(row) });
  if (dated) paintEnds(surface, lines, features.pen(row).colour);
  else if (second) paintStrokes(surface, lines, features.pen(row).colour, 2);
  figure.querySelector("figcaption").textContent = dated ? (second ? "after" : "before") : "";
}

function listDetails(features, decisions, row, line, onPick) {
  const { scene } = features, kind = features.kind(row), when = features.whenText(row), place = features.placeText(row);
  const chance = chanceText(features.probability(row));
  const details = fromTemplate("details", {
    when: when && `${kind === "new" ? "Appeared" : "Went"} ${when}.`,
    meaning: `${features.pen(row).label}: ${features.pen(row).meaning}.`,
    chance: chance && `The chance that it is ${kind === "new" ? "real" : "gone"} is ${chance}.`,
  });
  const part = (name) => details.querySelector(`.${name}`);
  details.style.setProperty("--colour", features.pen(row).colour);

  const field = part("place").querySelector("input");
  field.value = place;
  field.onfocus = () => field.select();
  part("copy").onclick = () => {
    field.select();
    navigator.clipboard?.writeText(place).catch(() => document.execCommand("copy"));
  };
  if (!place) part("place").replaceWith("It lies outside the picture.");

  for (const other of features.partners(row)) {
    const button = Object.assign(document.createElement("button"), { textContent: features.id(other), onclick: () => onPick(other) });
    part("partners").append(button);
  }
  if (!features.partners(row).length) part("partners").remove();

  const evidence = features.chips.get(row)?.timeline ?? [];
  evidence.forEach((value, date) => {
    const bar = part("timeline").firstElementChild.appendChild(document.createElement("i"));
    bar.title = `${scene.dates[date]}: ${value === null ? "not seen" : value > 0 ? "looks there" : "looks gone"}`;
    bar.className = value > 0 ? "there" : "";
    bar.style.height = `${50 * Math.min(Math.abs(value) / TALLEST_BAR, 1)}%`;
  });
  if (!evidence.length) part("timeline").remove();

  if (kind === "data" || !place) part("decide").remove();
  else listenToDecision(part("decide"), decisions, row, line.querySelector(".mark"));
  return details;
}

function listenToDecision(root, decisions, row, mark) {
  const buttons = root.querySelectorAll("button"), note = root.querySelector("input");
  const show = () => {
    const { decision } = decisions.of(row);
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === decision);
    mark.textContent = decision ?? "";
  };
  for (const button of buttons) {
    const words = CHOICES[decisions.change(row)][button.value];
    button.textContent = FINDINGS.includes(decisions.features.kind(row)) ? `${button.textContent}: ${words.toLowerCase()}` : words;
    button.onclick = () => {
      decisions.set(row, { decision: decisions.of(row).decision === button.value ? null : button.value });
      show();
    };
  }
  note.value = decisions.of(row).note;
  note.oninput = () => decisions.set(row, { note: note.value.replace(/[\p{Cc}\p{Cs}]/gu, " ") });
  show();
}
