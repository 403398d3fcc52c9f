// The map: pan, zoom, layers, and the switch between before and after.

class SceneMap {
  constructor(root, scene, onPick) {
    Object.assign(this, { root, scene, onPick, canvas: root.querySelector("canvas") });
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
    const next = Math.min(Math.max(zoom * factor, whole / 2), this.scene.overview ? Math.max(40, whole) : 5000 * whole);
    this.camera = { x: about.x + ((x - about.x) * zoom) / next, y: about.y + ((y - about.y) * zoom) / next, zoom: next };
    this.redraw();
  }

  panBy(right, down) {
    this.camera.x += right / this.camera.zoom;
    this.camera.y += down / this.camera.zoom;
    this.redraw();
  }

  /** Mark a listed feature, and go to it unless it was picked on the map. */
  select(item, go) {
    this.selected = item;
    if (go) this.camera = { x: item.centre[0], y: item.centre[1], zoom: this.canvas.clientHeight / item.side / 2 };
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
    canvas.onclick = (event) => travelled < 5 && this.pick(this.pointAt(event));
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
      b: () => this.root.querySelector("[name=stage]:not(:checked)")?.click(),
    };
    this.canvas.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys[event.key]();
    };
  }

  /** Select the listed feature nearest to a point, if it is within a finger's width. */
  pick({ x, y }) {
    let nearest = null, least = 14 / this.camera.zoom;
    for (const item of this.scene.items) {
      const { segments } = outlineOf(this.scene, item);
      for (let i = 0; i < segments.length; i += 4) {
        const [x0, y0, x1, y1] = segments.subarray(i, i + 4), dx = x1 - x0, dy = y1 - y0;
        const along = Math.min(Math.max(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0), 1);
        const distance = Math.hypot(x0 + along * dx - x, y0 + along * dy - y);
        if (distance < least) [nearest, least] = [item, distance];
      }
    }
    this.select(nearest, false);
    this.onPick(nearest);
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { scene, canvas, back } = this, given = back > 0.5;
    const shown = (name) => this.root.querySelector(`[name=layer][value=${name}]`)?.checked;
    const surface = openCanvas(canvas, this.camera, canvas.clientWidth, canvas.clientHeight);
    paintImage(surface, scene, this.selected ? [...scene.items, this.selected] : scene.items);
    if (this.selected && !back) paintStrokes(surface, inView(surface, outlineOf(scene, this.selected)), "#fff", 7);
    const layers = scene.layers.filter(({ name }) => shown(name) && !(given && name === "new"));
    paintLayers(surface, layers.map((layer) => ({
      lines: inView(surface, layer, back),
      pen: scene.pens[given && layer.onMap ? "map" : layer.name],
    })));
    if (shown("residual") && !back) {
      paintArrows(surface, inView(surface, { segments: scene.residuals }), scene.pens.residual);
    }
    this.drawScale();
  }

  drawScale() {
    const perPixel = this.scene.ground / this.camera.zoom, power = 10 ** Math.floor(Math.log10(130 * perPixel));
    const length = power * [5, 2, 1].find((step) => step * power <= 130 * perPixel);
    const [bar, label] = this.root.querySelector(".scale").children;
    bar.style.width = `${length / perPixel}px`;
    label.textContent = lengthText(length, this.scene.unit);
  }
}

function lengthText(length, unit) {
  const [value, name] = unit === "m" && length >= 1000 ? [length / 1000, "km"] : [length, unit];
  return `${value.toLocaleString("en", { maximumSignificantDigits: 3 })} ${name}`;
}
