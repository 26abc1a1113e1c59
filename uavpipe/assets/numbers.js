// Pages are written with English numbers. This gives them the reader's own separators.

// Only a quantity changes: a number with a unit or with thousands, or one in a cell of numbers. Names and places don't.
const NUMBER = String.raw`(?<![\w.,#/-])(?:\d{1,3}(?:[,\u202f]\d{3})+|\d+)(?:\.(\d+))?`;
const QUANTITY = new RegExp(String.raw`${NUMBER}(?=%|\s(?:m²|ha|mm|m|s|kg|t|L)(?!\w))|(?<![\w.,])\d{1,3}(?:[,\u202f]\d{3})+(?![\w.])`, "g");

function localNumber(value, decimals = 0) {
  return value.toLocaleString(navigator.languages, { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

function localText(text, pattern = QUANTITY) {
  return text.replace(pattern, (number, decimals) => localNumber(Number(number.replace(/[,\u202f]/g, "")), decimals?.length));
}

for (const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
  const node = walker.currentNode;
  if (node.parentElement.closest("script, code, [translate=no]")) continue;
  node.data = localText(node.data, node.parentElement.closest(".number") ? new RegExp(NUMBER, "g") : QUANTITY);
}
