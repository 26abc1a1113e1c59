// Shared by the pages. Users' text goes in as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// A colour that lets the crop show through lies on green.
function swatch(colour, opacity = 1) {
  const alpha = Math.round(255 * opacity).toString(16).padStart(2, "0");
  return element("span", { className: "swatch", style: `background: linear-gradient(${colour}${alpha} 0 0), #3d6b3a` });
}

function percent(share) {
  return `${Math.round(100 * share)}%`;
}

function spoken(className) {
  return className.replaceAll("_", " ");
}

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function measure(value, unit) {
  return `${value.toLocaleString(navigator.languages, { maximumSignificantDigits: 3 })}\u00a0${unit}`;
}

// A table comes a column at a time. One with few distinct values comes as those, and as which each row has.
function unpack({ count, columns }) {
  const rows = Array.from({ length: count }, () => ({}));
  for (const [name, { values, which }] of Object.entries(columns)) {
    rows.forEach((row, n) => (row[name] = values[which ? which[n] : values.length > 1 ? n : 0]));
  }
  return rows;
}
