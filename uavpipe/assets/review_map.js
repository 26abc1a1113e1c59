// The review's map: it points at the finding and its zone, and a missed patch is drawn on it.

class ReviewMap extends FieldMap {
  constructor(layers, findings, colourOf, onChoose) {
    super(layers, findings, colourOf, (finding) => this.corners || onChoose(finding));
    Object.assign(this, { colourOf, onChoose, corners: null, patches: L.layerGroup().addTo(this.map) });
    this.sketch = L.polygon([], { color: "#fff", weight: 3, interactive: false }).addTo(this.map);
    for (const shape of this.shapes.values()) shape.addTo(this.map);
    this.map.on("click", ({ latlng }) => {
      this.corners?.push(latlng);
      this.sketch.setLatLngs(this.corners ?? []);
    });
  }

  showDecisions(decided) {
    for (const [finding, shape] of this.shapes) {
      const opacity = decided.get(finding.id)?.verdict === "rejected" ? 0.25 : 1;
      if (shape.options.opacity !== opacity) shape.setStyle({ opacity });
    }
  }

  showPatches(patches) {
    this.patches.clearLayers();
    for (const patch of patches) {
      this.patches.addLayer(findingShape(patch, this.colourOf(patch)).on("click", () => this.corners || this.onChoose(patch)));
    }
  }

  point(finding, zones) {
    if (!finding.rings.length) return this.pointer.clearLayers();
    this.goToFinding(finding, 1);
    for (const zone of zones) {
      this.pointer.addLayer(casedLine(zone.rings, { weight: 1.5, color: this.colourOf(finding) }));
      this.fit(this.fitted.bounds.extend(zone.rings.flatMap(points)));
    }
  }

  setDrawing(isOn) {
    this.corners = isOn ? [] : null;
    this.sketch.setLatLngs([]);
    this.map.doubleClickZoom[isOn ? "disable" : "enable"]();
    byId("map").classList.toggle("drawing", isOn);
    byId("draw").hidden = isOn;
    byId("drawing").hidden = !isOn;
  }

  get cornersM() {
    return this.corners.map(({ lat: north, lng: east }) => [east, north]);
  }
}
