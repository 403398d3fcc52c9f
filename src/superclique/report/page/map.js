// The map: pan, zoom, layers, and the switch between before and after.

const FINGER = 14; // screen pixels around a click
const ON_TOP = 1.5; // a line that is drawn over another wins a click, if it is no more than this further off

class SceneMap {
  constructor(root, features, onPick) {
    const { scene } = features, { found, zones } = scene.lines, own = features.layers();
    Object.assign(this, { root, scene, features, onPick, canvas: root.querySelector("canvas") });
    const every = [...own, { name: "found", segments: found }, { name: "zone", segments: zones }];
    this.layers = Object.keys(scene.pens).flatMap((name) => every.filter((layer) => layer.name === name && layer.segments.length));
    scene.data = this.layers.find(({ name }) => name === "data");
    this.back = root.querySelector("[name=stage]:checked")?.value === "before" ? 1 : 0;
    this.selected = null;
    this.camera = this.wholeScene();
    this.listenToControls();
    this.listenToPointers();
    this.listenToKeys();
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    this.draw();
  }

  wholeScene() {
    const [left, top, right, bottom] = this.scene.box;
    const zoom = Math.min(this.canvas.clientWidth / (right - left), this.canvas.clientHeight / (bottom - top));
    return { x: (left + right) / 2, y: (top + bottom) / 2, zoom };
  }

  /** The point of the scene under a mouse or a finger. */
  pointAt({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect(), { x, y, zoom } = this.camera;
    return { x: x + (clientX - left - width / 2) / zoom, y: y + (clientY - top - height / 2) / zoom };
  }

  zoomBy(factor, about = this.camera) {
    const { x, y, zoom } = this.camera, whole = this.wholeScene().zoom;
    const next = Math.min(Math.max(zoom * factor, whole / 2), this.scene.pictures.overview ? Math.max(40, whole) : 5000 * whole);
    this.camera = { x: about.x + ((x - about.x) * zoom) / next, y: about.y + ((y - about.y) * zoom) / next, zoom: next };
    this.redraw();
  }

  panBy(right, down) {
    this.camera.x += right / this.camera.zoom;
    this.camera.y += down / this.camera.zoom;
    this.redraw();
  }

  /** Mark a row, and go to it unless it was picked on the map. */
  select(row, go) {
    this.selected = row;
    const square = go && this.features.square(row);
    if (square) this.goTo(square.centre, 2 * square.side);
    this.redraw();
  }

  goTo([x, y], side) {
    this.camera = { x, y, zoom: Math.min(this.canvas.clientWidth, this.canvas.clientHeight) / side };
    this.canvas.scrollIntoView({ block: "nearest" });
    this.redraw();
  }

  /** Slide the map's lines to where they were given (1) or registered (0). */
  slideTo(target) {
    const from = this.back, start = performance.now();
    const duration = matchMedia("(prefers-reduced-motion)").matches ? 1 : 450;
    clearInterval(this.slide);
    this.slide = setInterval(() => {
      const share = Math.min((performance.now() - start) / duration, 1);
      this.back = from + (target - from) * share * share * (3 - 2 * share);
      this.redraw();
      if (share === 1) clearInterval(this.slide);
    }, 16);
  }

  listenToControls() {
    const actions = {
      in: () => this.zoomBy(2),
      out: () => this.zoomBy(0.5),
      whole: () => this.zoomBy(1, (this.camera = this.wholeScene())),
    };
    for (const button of this.root.querySelectorAll("[data-zoom]")) button.onclick = actions[button.dataset.zoom];
    this.root.onchange = ({ target }) => {
      if (target.name === "stage") this.slideTo(target.value === "before" ? 1 : 0);
      else this.redraw();
    };
  }

  listenToPointers() {
    const { canvas } = this, down = new Map();
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    let travelled = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      down.set(event.pointerId, event);
      travelled = 0;
    };
    canvas.onpointermove = (event) => {
      const last = down.get(event.pointerId);
      if (!last) return;
      const other = [...down.values()].find((pointer) => pointer !== last);
      if (other) this.zoomBy(apart(event, other) / apart(last, other), this.pointAt(other));
      else this.panBy(last.clientX - event.clientX, last.clientY - event.clientY);
      travelled += apart(event, last);
      down.set(event.pointerId, event);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => down.delete(event.pointerId);
    canvas.onclick = (event) => travelled < 5 && this.pick(this.pointAt(event), FINGER);
    canvas.ondblclick = (event) => this.zoomBy(2, this.pointAt(event));
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), this.pointAt(event));
    };
  }

  listenToKeys() {
    const keys = {
      ArrowLeft: () => this.panBy(-80, 0),
      ArrowRight: () => this.panBy(80, 0),
      ArrowUp: () => this.panBy(0, -80),
      ArrowDown: () => this.panBy(0, 80),
      "+": () => this.zoomBy(2),
      "-": () => this.zoomBy(0.5),
      "=": () => this.zoomBy(2),
      Enter: () => this.pick(this.camera, Infinity),
    };
    this.canvas.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys[event.key]();
    };
    addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
      const isTyping = target.matches("select, [type=search], [type=text]:not([readonly])");
      if (key?.toLowerCase() !== "b" || isTyping || ctrlKey || metaKey || altKey) return;
      this.root.querySelector("[name=stage]:not(:checked)")?.click();
    });
  }

  shown(name) {
    return this.root.querySelector(`[name=layer][value=${name}]`)?.checked;
  }

  /** The layers that are drawn. The map as it was given has no new lines, and no zones that fit. */
  visible() {
    return this.layers.filter(({ name }) => this.shown(name) && !(this.back > 0.5 && ["new", "zone"].includes(name)));
  }

  /** Select the row that is drawn nearest to a point, if it is within `reach` screen pixels. */
  pick({ x, y }, reach) {
    const { back } = this, slack = ON_TOP / this.camera.zoom;
    let nearest = null, least = reach / this.camera.zoom;
    for (const { segments, before = segments, rows } of this.visible().filter((layer) => layer.rows)) {
      const at = (i) => (1 - back) * segments[i] + back * before[i];
      if (nearest !== null) least += slack;
      const last = nearest;
      for (let i = 0; i < segments.length; i += 4) {
        const x0 = at(i) - x, y0 = at(i + 1) - y, dx = at(i + 2) - at(i), dy = at(i + 3) - at(i + 1);
        const along = Math.min(Math.max(-(x0 * dx + y0 * dy) / (dx * dx + dy * dy) || 0, 0), 1);
        const distance = Math.sqrt((x0 + along * dx) ** 2 + (y0 + along * dy) ** 2);
        if (distance < least) [nearest, least] = [rows[i / 4], distance];
      }
      if (last !== null && nearest === last) least -= slack;
    }
    this.select(nearest, false);
    this.onPick(nearest);
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { scene, features, canvas, back, selected } = this;
    if (!canvas.clientWidth) return;
    const surface = openCanvas(canvas, this.camera, canvas.clientWidth, canvas.clientHeight);
    paintImage(surface, scene, scene.factor > 1 && scene.factor * surface.zoom >= 2 ? scene.chips : []);
    if (selected !== null) {
      for (const other of features.partners(selected)) {
        paintStrokes(surface, inView(surface, features.outline(other), back), scene.pens.partner.colour, scene.pens.partner.width);
      }
      paintStrokes(surface, inView(surface, features.outline(selected), back), "#fff", 7);
    }
    paintLayers(surface, this.visible().map((layer) => ({
      lines: inView(surface, layer, back),
      pen: scene.pens[back > 0.5 && layer.before ? "map" : layer.name],
    })));
    if (this.shown("pair")) paintLayers(surface, [{ lines: inView(surface, this.links(), back), pen: scene.pens.pair }]);
    if (this.shown("residual") && !back) {
      paintArrows(surface, inView(surface, { segments: scene.lines.residuals }), scene.pens.residual);
    }
    if (this.shown("zone") && !back) this.drawZoneNames(surface);
    paintScale(surface, scene);
  }

  /** From each line of the data to its partner on the map. Only the second end moves. */
  links() {
    const { lines, grid } = this.scene;
    const moved = () => throughGrid(lines.links, lines.before, grid).map((value, i) => (i & 2 ? value : lines.links[i]));
    return (this.linkLayer ??= { segments: lines.links, before: lines.before && moved() });
  }

  drawZoneNames(surface) {
    this.scene.zoneSquares.forEach((square, zone) => {
      if (!square || square.side * surface.zoom < 110) return;
      const [x, y] = square.centre;
      paintLabel(surface, this.scene.zones[zone], (x - surface.left) * surface.zoom, (y - surface.top) * surface.zoom);
    });
  }
}
