// The gallery of findings, and a finding's details.

const PAGE = 24;
const PICTURES_ON_PAPER = 300;
const ORDERS = {
  largest: (a, b) => (b.area_m2 ?? 0) - (a.area_m2 ?? 0) || b.confidence - a.confidence,
  surest: (a, b) => b.confidence - a.confidence,
  id: (a, b) => a.id - b.id,
};
const colours = new Map(data.colours);
const findings = unpack(data.findings);
const map = data.map && new ReportMap(data.map, findings, colours, showDetail);
const strip = data.strip && findings.length ? new Strip(data.strip, colours, refresh) : null;
let listed = [];

function refresh() {
  const wanted = byId("class-menu").value;
  const passed = findings.filter((each) => !wanted || each.class_name === wanted);
  strip?.draw(passed);
  listed = passed.filter((each) => !strip || strip.lets(each)).sort(ORDERS[byId("order").value]);
  byId("gallery").replaceChildren();
  showMore();
}

function showMore() {
  const gallery = byId("gallery");
  gallery.append(...listed.slice(gallery.children.length, gallery.children.length + PAGE).map(card));
  byId("shown").textContent = `${localNumber(listed.length)} of ${localNumber(findings.length)} findings`;
  byId("more").hidden = gallery.children.length === listed.length;
}

// Paper gets all findings, whatever the filters: the largest with their pictures, and the rest as lines.
function fillPaper() {
  const all = findings.toSorted(ORDERS.largest);
  const line = (each) => [`#${each.id} ${spoken(each.class_name)}`, size(each), standing(each), where(each)].filter(Boolean).join(", ");
  byId("gallery").replaceChildren(...all.slice(0, PICTURES_ON_PAPER).map(card));
  byId("rest").textContent = all.slice(PICTURES_ON_PAPER).map(line).join("\n");
  byId("shown").textContent = `All ${localNumber(all.length)} findings, the largest first`;
}

function picture(finding) {
  const src = data.pictures[finding.id];
  return src ? element("img", { src, alt: `Finding ${finding.id}, outlined` }) : element("span", { className: "soft" }, "No picture in this page");
}

function title(finding) {
  return [swatch(colours.get(finding.symptom ?? finding.class_name)), `#${finding.id} ${spoken(finding.class_name)}`];
}

function coordinates(finding, separator) {
  return [finding.lat, finding.lon].map((degrees) => degrees.toFixed(6)).join(separator);
}

function size(finding) {
  return finding.area_m2 && measure(finding.area_m2, "m²");
}

function standing(finding) {
  if (finding.renamed_from) return `checked, and renamed from ${spoken(finding.renamed_from)}`;
  return { unreviewed: "not checked", accepted: "checked", drawn: "drawn by hand" }[finding.review];
}

function where(finding) {
  return finding.lat !== null ? coordinates(finding, ", ") : finding.best_seen_s !== null ? clock(finding.best_seen_s) : finding.source;
}

function card(finding) {
  return element(
    "button",
    { onclick: () => showDetail(finding) },
    picture(finding),
    element("span", {}, ...title(finding)),
    element("span", { className: "soft" }, [size(finding), standing(finding)].filter(Boolean).join(" · ")),
    element("span", { className: finding.lat === null ? "soft" : "soft on-paper" }, where(finding)),
  );
}

function link(href, text) {
  return element("a", { href, target: "_blank", rel: "noreferrer" }, text);
}

function showDetail(finding) {
  const placed = finding.lat !== null;
  const timed = finding.best_seen_s !== null;
  const onMap = placed && `https://www.google.com/maps/search/?api=1&query=${coordinates(finding, "%2C")}`;
  const looks = `${finding.looks} ${finding.looks === 1 ? "look" : "looks"}`;
  const facts = {
    Area: size(finding),
    Place: placed ? element("span", {}, link(onMap, coordinates(finding, ", ")), finding.position_error_m && ` ± ${measure(finding.position_error_m, "m")}`) : "not known",
    Field: finding.field,
    Row: finding.along_m !== null && `at ${localNumber(finding.along_m, 1)} m`,
    Lesions: finding.lesion_percent !== null && `${localNumber(finding.lesion_percent, 1)}% of the blade, outlined in magenta`,
    Review: standing(finding),
    "Counted as": finding.symptom && spoken(finding.symptom),
    Note: finding.note,
    "Lab result": finding.lab_result,
    Photo: finding.photo && link(finding.photo, "Taken in the field"),
    "How sure": finding.looks > 0 && `${percent(finding.confidence)} that it is there, from ${looks}. This is not how bad it is.`,
    Source: finding.source + (timed ? `, at ${clock(finding.best_seen_s)}` : "") + (timed && finding.seen_as ? `, as #${finding.seen_as.split(/[/ ]/)[1]}` : ""),
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  const goToMap = () => {
    byId("detail").close();
    map.goToFinding(finding);
    byId("map").scrollIntoView({ block: "center" });
  };
  const actions = [
    placed && element("button", { onclick: goToMap }, "Show on the map"),
    timed && videoOf(finding) && element("button", { onclick: () => showMoment(finding) }, "Show in the video"),
    placed && element("a", { href: `geo:${coordinates(finding, ",")}?q=${coordinates(finding, ",")}` }, "Android map app"),
    placed && link(`https://maps.apple.com/?ll=${coordinates(finding, ",")}&q=Finding%20${finding.id}`, "Apple Maps"),
    link(`finding-pictures/${finding.id}.jpg`, "Picture file"),
  ];
  byId("name").replaceChildren(...title(finding));
  byId("view").replaceChildren(picture(finding));
  byId("facts").replaceChildren(...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  byId("actions").replaceChildren(...actions.filter(Boolean));
  byId("detail").showModal();
}

// A result of several recordings has a video for each, in which a finding has that recording's own number.
function videoOf(finding) {
  return data.videos[finding.seen_as?.split("/")[0] ?? ""];
}

// A ring points the finding out, for as long as the video stands at its moment.
function showMoment(finding) {
  const onerror = () => byId("view").replaceChildren(element("p", { className: "alert" }, `${videoOf(finding)} must lie beside this page.`));
  const src = `${videoOf(finding)}#t=${(finding.best_seen_s + 0.001).toFixed(3)}`; // a rounded time could fall in the frame before
  const video = element("video", { src, playsInline: true, onerror });
  const play = element("button", { onclick: () => (play.remove(), (video.controls = true), video.play()) }, "Play from here");
  const ring = element("span", { id: "ring", hidden: true });
  if (finding.spot) {
    const [x, y, radius] = finding.spot.map((thousandths) => thousandths / 10);
    ring.style = `left: ${50 + x}%; margin-top: ${y}%; width: max(${2.4 * radius}%, 2rem)`;
    video.onloadeddata = video.ontimeupdate = () => (ring.hidden = Math.abs(video.currentTime - finding.best_seen_s) > 0.05);
  }
  byId("view").replaceChildren(element("div", { id: "player" }, video, ring), play);
}

for (const button of document.querySelectorAll("[data-place]")) {
  button.onclick = () => map.goToPlace(data.places[button.dataset.place - 1]);
}
if (findings.length) {
  byId("class-menu").append(...[...new Set(findings.map((finding) => finding.class_name))].sort().map((name) => new Option(spoken(name), name)));
  byId("class-menu").onchange = byId("order").onchange = refresh;
  byId("more").onclick = showMore;
  byId("close").onclick = () => byId("detail").close();
  byId("detail").onclose = () => byId("detail").open || byId("view").replaceChildren();
  addEventListener("beforeprint", fillPaper);
  addEventListener("afterprint", refresh);
  refresh();
}
let closedOnScreen = [];
addEventListener("beforeprint", () => {
  closedOnScreen = document.querySelectorAll("details:not([open])");
  for (const details of closedOnScreen) details.open = true;
});
addEventListener("afterprint", () => closedOnScreen.forEach((details) => (details.open = false)));
