// What the report's map can show, the one control that picks it, the phone's place, and the map on paper.

const LABELLED_ZONES = 60;
const RATE_COLOUR = "#1f6bff";

function plainLines(lines, style) {
  return L.polyline(lines.map(points), { interactive: false, lineCap: "butt", smoothFactor: 0.2, ...style });
}

function wash(rings, color, fillOpacity) {
  return L.polygon(rings.map(points), { color, weight: fillOpacity ? 1 : 0, fillOpacity, interactive: false, pane: "below" });
}

function keyItem(mark, text) {
  return element("span", {}, mark, text);
}

// Chromium prints the strokes of a canvas, with white where it was cleared, and that would hide the layers below.
function copyForPaper(canvas) {
  const copy = canvas.cloneNode();
  copy.classList.add("on-paper");
  copy.getContext("2d").drawImage(canvas, 0, 0);
  return copy;
}

class ReportMap extends FieldMap {
  constructor(layers, findings, colours, onChoose) {
    super(layers, findings, (finding) => colours.get(finding.symptom ?? finding.class_name), onChoose);
    Object.assign(this, { layers, colours, shown: L.layerGroup().addTo(this.map) });
    const zoned = new Set(layers.zones.filter((zone) => zone.is_affected).map((zone) => zone.class_name));
    const views = new Map([
      ["All findings", () => this.overview()],
      ...[...zoned].map((name) => [`Zones of ${spoken(name)}`, () => this.zones(name)]),
      ...layers.prescriptions.map((each) => [`Rates of ${each.product}`, () => this.rates(each)]),
      ...layers.layers.map((layer) => [layer.title, () => this.layer(layer)]),
      ...(layers.rows.length ? [["Rows and gaps", () => this.rows()]] : []),
      ...(layers.path.length ? [["The camera's path", () => [[this.path], []]]] : []),
      ["The crop alone", () => [[], []]],
    ]);
    const menu = byId("view-menu");
    menu.append(...[...views.keys()].map((title) => new Option(title)));
    menu.onchange = () => this.show(...[...views.values()][menu.selectedIndex]());
    menu.onchange();
    this.map.on("zoomend", () => this.thinLabels());
    byId("locate").onclick = () => this.locate();
    this.redrawForPrinting();
  }

  show(parts, key) {
    this.shown.clearLayers();
    for (const part of parts) this.shown.addLayer(part);
    byId("key").replaceChildren(...key, keyItem(element("i"), "edge of the ground seen"));
    this.thinLabels();
  }

  // A zone's label gives way to those of worse zones, until the map is enlarged.
  thinLabels() {
    const taken = [];
    for (const text of byId("map").querySelectorAll(".zone-label")) {
      const box = text.getBoundingClientRect();
      const isCovered = taken.some((other) => box.left < other.right && other.left < box.right && box.top < other.bottom && other.top < box.bottom);
      text.style.visibility = isCovered ? "hidden" : "";
      if (!isCovered) taken.push(box);
    }
  }

  outlines(wanted) {
    return [...this.shapes].filter(([finding]) => wanted(finding.symptom ?? finding.class_name)).map(([, shape]) => shape);
  }

  gaps() {
    const { gaps } = this.layers;
    return gaps.length ? [[plainLines(gaps, { color: data.gap_colour, weight: 2 })], [keyItem(swatch(data.gap_colour), "row gap")]] : [[], []];
  }

  overview() {
    const found = new Set([...this.shapes.keys()].map((finding) => finding.symptom ?? finding.class_name));
    const key = [...this.colours].filter(([name]) => found.has(name)).map(([name, colour]) => keyItem(swatch(colour), spoken(name)));
    const [gaps, gapKey] = this.gaps();
    const notes = this.layers.notes.map((note) => label(this.fromDegrees(note.lat, note.lon), `N${note.number}`, "note-label"));
    const places = data.places.flatMap((place) => {
      const at = this.fromDegrees(place.lat, place.lon);
      const circle = L.circle(at, { radius: place.radius_m, color: "#fff", weight: 2, fill: false, interactive: false });
      return [circle, label(at, String(place.number), "place-label", () => this.goToPlace(place))];
    });
    if (this.layers.healthy.length) key.push(keyItem(swatch("#ffffff"), "healthy leaf"));
    if (places.length) key.push(keyItem(element("span", { className: "place-label" }, "1"), " place to walk"));
    return [[...gaps, ...(data.strip ? [this.path] : []), this.healthy, ...this.outlines(() => true), ...notes, ...places], [...key, ...gapKey]];
  }

  zones(name) {
    const own = this.layers.zones.filter((zone) => zone.class_name === name);
    const colourOf = (level) => (level === "not_seen" ? data.not_seen_colour : this.colours.get(name));
    const washes = own.map((zone) => wash(zone.rings, colourOf(zone.level), data.level_opacities[zone.level]));
    const labels = own.filter((zone) => zone.is_affected).slice(0, LABELLED_ZONES).map((zone) => label(zone.label_at, `Z${zone.number} ${zone.level}`, "zone-label"));
    const key = data.level_words.filter(([level]) => own.some((zone) => zone.level === level));
    return [
      [...washes, ...this.outlines((each) => each === name), ...labels],
      key.map(([level, words]) => keyItem(swatch(colourOf(level), 2.3 * data.level_opacities[level]), localText(words))),
    ];
  }

  rates({ unit, rates }) {
    const highest = Math.max(...rates.map((each) => each.rate)) || 1;
    return [
      rates.map((each) => wash(each.rings, RATE_COLOUR, (0.5 * each.rate) / highest)),
      rates.map((each) => keyItem(swatch(RATE_COLOUR, each.rate / highest), `${each.rate.toLocaleString(navigator.languages)} ${unit}`)),
    ];
  }

  layer({ url, bounds, colours, words }) {
    const ramp = element("span", { className: "ramp", style: `background: linear-gradient(to right, ${colours.join(", ")})` });
    return [[L.imageOverlay(url, bounds, { pane: "below", opacity: 0.62 })], [element("span", {}, words[0], ramp, words[1])]];
  }

  rows() {
    const [gaps, key] = this.gaps();
    return [[plainLines(this.layers.rows, { color: "#fff", weight: 1, opacity: 0.6 }), ...gaps], [keyItem(swatch("#ffffff"), "row"), ...key]];
  }

  goToPlace(place) {
    this.fit(squareAround(this.fromDegrees(place.lat, place.lon), 2 * place.radius_m));
    byId("map").scrollIntoView({ block: "nearest" });
  }

  // The place stays in the page.
  locate() {
    const say = (text) => Object.assign(byId("located"), { hidden: false, textContent: text });
    let isFirst = true;
    const onPlace = ({ coords }) => {
      const at = this.fromDegrees(coords.latitude, coords.longitude);
      const circle = L.circle(at, { radius: coords.accuracy, color: RATE_COLOUR, weight: 1, interactive: false });
      this.phone?.remove();
      this.phone = L.layerGroup([circle, label(at, "You", "you-label")]).addTo(this.map);
      const awayM = this.map.distance(at, this.whole.getCenter());
      const isNear = this.whole.pad(2).contains(at) || awayM < 1000;
      if (isFirst && isNear) this.fit(L.latLngBounds([at]).extend(this.whole));
      isFirst = false;
      say(isNear ? `You are on the map, to within ${measure(coords.accuracy, "m")}.` : `You are ${measure(awayM / 1000, "km")} from this map.`);
    };
    const onError = () => say("This browser gives no place. Allow it to, or open the places' GPX file in a map app.");
    if (this.watching !== undefined) navigator.geolocation.clearWatch(this.watching);
    say("Looking for your place.");
    this.watching = navigator.geolocation.watchPosition(onPlace, onError, { enableHighAccuracy: true });
  }

  // The paper is narrower than most screens, and the map must be drawn at its size before it is printed.
  redrawForPrinting() {
    let onScreen;
    const resize = (printing) => {
      document.body.classList.toggle("printing", printing);
      this.map.invalidateSize({ animate: false });
    };
    addEventListener("beforeprint", () => {
      onScreen = [this.map.getCenter(), this.map.getZoom()];
      const shown = this.fitted.zoom === this.map.getZoom() ? this.fitted.bounds : this.map.getBounds();
      resize(true);
      this.map.fitBounds(shown, FITTING);
      for (const canvas of byId("map").querySelectorAll("canvas")) canvas.after(copyForPaper(canvas));
    });
    addEventListener("afterprint", () => {
      for (const copy of byId("map").querySelectorAll("canvas.on-paper")) copy.remove();
      resize(false);
      this.map.setView(...onScreen, { animate: false });
    });
  }
}
