// The map of a run, for the report and the review. Its coordinates are metres north and east of where the log starts.

const FITTING = { animate: false, padding: [14, 14], maxZoom: 6 };

function points(stepsCm) {
  const ring = [];
  for (let n = 0, east = 0, north = 0; n < stepsCm.length; n += 2) {
    ring.push([(north += stepsCm[n + 1]) / 100, (east += stepsCm[n]) / 100]);
  }
  return ring;
}

// A light line on a dark one shows on soil, crop and paper alike.
function casedLine(rings, style) {
  const lines = rings.map(points);
  return L.featureGroup([
    L.polyline(lines, { ...style, color: "#111", weight: style.weight + 2, opacity: 0.7, interactive: false }),
    L.polyline(lines, { color: "#fff", interactive: false, ...style }),
  ]);
}

function label(at, content, className, onclick) {
  const icon = L.divIcon({ html: element("span", { className }, content), iconSize: [0, 0], className: "map-label" });
  const marker = L.marker(at, { icon, interactive: Boolean(onclick), keyboard: false });
  return onclick ? marker.on("click", onclick) : marker;
}

function findingShape(finding, colour) {
  const rings = finding.rings.map(points);
  if (rings[0].length === 1) {
    return L.circleMarker(rings[0][0], { radius: 6, color: "#111", weight: 1, fillColor: colour, fillOpacity: 1 });
  }
  return L.polygon(rings, { color: colour, weight: 2, fillOpacity: 0, smoothFactor: 0.5 });
}

class FieldMap {
  constructor(layers, findings, colourOf, onChoose) {
    this.map = L.map("map", {
      crs: L.CRS.Simple,
      renderer: L.canvas({ tolerance: 5 }),
      preferCanvas: true,
      minZoom: -16,
      maxZoom: 9,
      zoomSnap: 0,
      scrollWheelZoom: false,
      attributionControl: false,
      keyboard: false,
    });
    this.map.once("click", () => this.map.scrollWheelZoom.enable());
    this.map.createPane("below").style.zIndex = 300;
    this.origin = layers.origin;
    this.shapes = new Map();
    for (const finding of findings.filter((each) => each.rings.length)) {
      this.shapes.set(finding, findingShape(finding, colourOf(finding)).on("click", () => onChoose(finding)));
    }
    this.path = casedLine(layers.path, { weight: 1.5 });
    this.pointer = L.layerGroup();
    const seen = casedLine(layers.coverages.flat(), { weight: 1, dashArray: "6 6" });
    const fields = L.featureGroup(layers.fields.map((field) => casedLine(field.rings, { weight: 3 })));
    const healthyStyle = { radius: 4, color: "#111", weight: 1, fillColor: "#fff", fillOpacity: 1, interactive: false };
    this.healthy = L.featureGroup(layers.healthy.map(([lat, lon]) => L.circleMarker(this.fromDegrees(lat, lon), healthyStyle)));
    const framing = [seen, this.path, fields, this.healthy, L.featureGroup([...this.shapes.values()])];
    this.whole = framing.reduce((all, each) => all.extend(each.getBounds()), L.latLngBounds([]));
    this.fit(this.whole);
    if (layers.backdrop) L.imageOverlay(layers.backdrop.url, layers.backdrop.bounds, { pane: "tilePane" }).addTo(this.map);
    for (const layer of [seen, fields, this.pointer]) layer.addTo(this.map);
    for (const field of layers.fields) label(field.label_at, field.name, "field-label").addTo(this.map);
    L.control.scale({ imperial: false }).addTo(this.map);
    const north = L.control({ position: "topright" });
    north.onAdd = () => element("div", { className: "north leaflet-bar", title: "North" }, "▲\nN");
    north.addTo(this.map);
  }

  // Within 3 km of the origin, this is good to a metre.
  fromDegrees(lat, lon) {
    const { lat: lat0, lon: lon0, north_m: northM, east_m: eastM } = this.origin;
    return [(lat - lat0) * northM, (((lon - lon0 + 540) % 360) - 180) * eastM];
  }

  fit(bounds) {
    this.map.fitBounds(bounds, FITTING);
    this.fitted = { bounds, zoom: this.map.getZoom() };
  }

  // The circle is the finding's position error.
  goToFinding(finding, margin = 0.3) {
    const outline = L.latLngBounds(finding.rings.flatMap(points));
    const radius = finding.position_error_m ?? 1;
    const circle = L.circle(outline.getCenter(), { radius, color: "#fff", weight: 2, dashArray: "4 4", fill: false, interactive: false });
    this.pointer.clearLayers().addLayer(circle).addLayer(casedLine(finding.rings, { weight: 3 }));
    this.fit(outline.extend(squareAround(outline.getCenter(), radius)).pad(margin));
  }
}

function squareAround(centre, radius) {
  const { lat: north, lng: east } = L.latLng(centre);
  return L.latLngBounds([north - radius, east - radius], [north + radius, east + radius]);
}
