// What is selected on the map: one clip, shown with its nearest neighbours, or the clips in a rectangle.
const mapSelection = { clipIndex: 0, corners: null }; // `corners` are two canvas positions, during a drag

// Returns a button that makes the clips the subject of the next answer, or "" if none of them can be labelled.
function createBulkButton(title, selectedClipIndices) {
  const count = findSelectableItems(selectedClipIndices).length;
  const handleClick = () => openSelection(title, selectedClipIndices);
  return count ? createElement("button", { onclick: handleClick }, `Label ${formatClipCount(count)}\u2026`) : "";
}

// A tile is an animation that selects its clip.
function createTile(clipIndex, ...captionLines) {
  const figure = createClipPlayer(clipIndex, ...(captionLines.length ? captionLines : getSourceLines(clipIndex)));
  return makeActivatable(figure, () => {
    selectClip(clipIndex);
    revealSelectedClip();
  });
}

function renderSelectedClip() {
  const { clipIndex } = mapSelection;
  const neighbours = map.neighbours[clipIndex];
  getElement("chosen").replaceChildren(
    createClipPlayer(clipIndex, ...getSourceLines(clipIndex), formatClusterName(clipIndex)),
    createElement("h3", {}, "Neighbours ", createBulkButton("Neighbours", [clipIndex, ...neighbours])),
    createStrip(neighbours.map((neighbourIndex) => createTile(neighbourIndex))),
  );
}

function selectClip(clipIndex) {
  mapSelection.clipIndex = clipIndex;
  renderSelectedClip();
  requestRedraw();
}

const revealSelectedClip = () => getElement("chosen").scrollIntoView({ block: "nearest" });

// Returns the index of the clip whose thumbnail contains the canvas position, or else of the nearest point.
function findClipAt({ x, y }) {
  const thumbnail = thumbnails.find((other) => computeChebyshevDistance(other, x, y) <= THUMBNAIL_SIZE_PX / 2);
  if (thumbnail) return thumbnail.clipIndex;
  const distances = clipIndices.map(getCanvasPosition).map(([clipX, clipY]) => Math.hypot(clipX - x, clipY - y));
  return distances.indexOf(Math.min(...distances));
}

function selectClipAt(position) {
  selectClip(findClipAt(position));
  const isBelowCanvas = getElement("chosen").getBoundingClientRect().top >= canvas.getBoundingClientRect().bottom;
  if (isBelowCanvas) revealSelectedClip();
}

function selectRectangle(start, end) {
  const isBetween = (value, first, second) => (value - first) * (value - second) <= 0;
  const selectedClipIndices = clipIndices.filter((clipIndex) => {
    const [x, y] = getCanvasPosition(clipIndex);
    return isBetween(x, start.x, end.x) && isBetween(y, start.y, end.y);
  });
  const hasItems = findSelectableItems(selectedClipIndices).length > 0;
  getElement("map-message").textContent = hasItems ? "" : "The area has no unlabelled training clips.";
  if (!hasItems) return;
  getElement("select-area").checked = false;
  openSelection("Selected area", selectedClipIndices);
}
