// The colours of the map's clips, and their legend.
const MAX_LEGEND_ENTRIES = 16;
const UNLABELLED_COLOUR = "#b9c2cf";

// Successive hues are a golden angle apart.
const getPaletteColour = (index) => `hsl(${(210 + index * 137.5) % 360} 70% ${[42, 58, 32][index % 3]}%)`;
const createSwatch = (colour) => createElement("i", { style: `background: ${colour}` });

// Returns [name, colour] of a clip in the legend, for the attribute that the map is coloured by.
function getLegendEntry(clipIndex) {
  const attribute = getElement("colour").value;
  if (attribute === "cluster") return [formatClusterName(clipIndex), getPaletteColour(map.clusters[clipIndex])];
  if (attribute === "file") return [getCategory(map.files, clipIndex), getPaletteColour(map.files.codes[clipIndex])];
  const clipClass = getClipClass(clipIndex);
  return clipClass ? [clipClass.name, getPaletteColour(clipClass.colourIndex)] : ["no label", UNLABELLED_COLOUR];
}

const getClipColour = (clipIndex) => getLegendEntry(clipIndex)[1];

function updateColours() {
  const entries = [...new Map(clipIndices.map(getLegendEntry))].sort(([a], [b]) => compareNames(a, b));
  const items = entries
    .slice(0, MAX_LEGEND_ENTRIES)
    .map(([name, colour]) => createElement("span", {}, createSwatch(colour), name));
  const omittedCount = entries.length - items.length;
  getElement("legend").replaceChildren(...items, omittedCount ? `and ${omittedCount} more` : "");
  requestRedraw();
}
