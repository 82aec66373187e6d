// The map's clips, with their current labels, as captions and tiles.
const { map } = pageData;
const clipIndices = map.positions.map((_, clipIndex) => clipIndex);
const itemIndexByClip = new Map(items.map(({ clipIndex }, itemIndex) => [clipIndex, itemIndex]));

const getCategory = (column, clipIndex) => column.categories[column.codes[clipIndex]];
const formatClusterName = (clipIndex) => `cluster ${map.clusters[clipIndex] + 1}`;
const getSourceLines = (clipIndex) => [getCategory(map.files, clipIndex), formatTimeRange(...map.timeRanges[clipIndex])];

// Returns the class that the page or else the dataset gives the clip, if any.
function getClipClass(clipIndex) {
  const answer = labelState.answers[itemIndexByClip.get(clipIndex)];
  return answer || labelState.classByInitialName.get(getCategory(map.labels, clipIndex));
}

function renderLabelLine(element) {
  element.textContent = getClipClass(Number(element.dataset.clipIndex))?.name ?? "";
}

// Returns an animation whose caption starts with the clip's label, which follows the answers.
function createClipPlayer(clipIndex, ...captionLines) {
  const labelLine = createElement("b", { className: "clip-label" });
  labelLine.dataset.clipIndex = clipIndex;
  renderLabelLine(labelLine);
  return createPlayer(map.sprites[clipIndex], map.aspectRatio, labelLine, ...captionLines);
}

// A pick has a sprite of a higher resolution than its clip on the map.
function createItemPlayer(itemIndex, ...captionLines) {
  const { sprites, aspectRatio } = pageData.labelling;
  return itemIndex < pickCount
    ? createPlayer(sprites[itemIndex], aspectRatio, ...captionLines)
    : createPlayer(map.sprites[items[itemIndex].clipIndex], map.aspectRatio, ...captionLines);
}

const renderLabelLines = () => document.querySelectorAll(".clip-label").forEach(renderLabelLine);
