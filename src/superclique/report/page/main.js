// Puts the page together. There is a list only if the match is registered.

let features, decisions, map, list;
const ready = unpackScene(JSON.parse(document.getElementById("scene").textContent)).then((scene) => {
  const listRoot = document.getElementById("list");
  features = new Features(scene);
  map = new SceneMap(document.getElementById("map"), features, (row) => list?.reveal(row));
  if (!listRoot) return;
  decisions = new Decisions(document.getElementById("saving"), features);
  list = new FeatureList(listRoot, features, decisions, (row) => map.select(row, true));
  for (const button of document.querySelectorAll("[data-zone]")) {
    button.onclick = () => {
      const square = scene.zoneSquares[button.dataset.zone];
      list.form.elements.zone.value = button.dataset.zone;
      list.filter();
      if (square) map.goTo(square.centre, 1.2 * square.side);
    };
  }
});
// A browser that is too old for the scripts still gets the plain table of findings.
ready.catch((error) => {
  document.documentElement.className = "";
  throw error;
});
