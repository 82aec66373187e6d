// Draws the map on its canvas.
const spriteImages = new Map(); // clip index -> Image
let thumbnails = []; // { clipIndex, x, y } of those that were last drawn, in canvas coordinates
let animationFrameId = 0;

const computeChebyshevDistance = (point, x, y) => Math.max(Math.abs(point.x - x), Math.abs(point.y - y));

function loadSpriteImage(clipIndex) {
  if (!spriteImages.has(clipIndex)) {
    const image = Object.assign(new Image(), { onload: requestRedraw, src: getSpriteUrl(map.sprites[clipIndex]) });
    spriteImages.set(clipIndex, image);
  }
  return spriteImages.get(clipIndex);
}

// Selects visible clips that are far enough apart for their thumbnails to leave the points visible.
function selectThumbnails(side) {
  const selected = [];
  for (const clipIndex of [mapSelection.clipIndex, ...clipIndices]) {
    const [x, y] = getCanvasPosition(clipIndex);
    const isVisible = x > 0 && y > 0 && x < side && y < side;
    if (isVisible && selected.every((other) => computeChebyshevDistance(other, x, y) > 1.6 * THUMBNAIL_SIZE_PX)) {
      selected.push({ clipIndex, x, y });
    }
  }
  return selected;
}

function drawPoints(context) {
  const colours = clipIndices.map(getClipColour);
  const isUnlabelled = (clipIndex) => colours[clipIndex] === UNLABELLED_COLOUR;
  for (const clipIndex of clipIndices.toSorted((a, b) => isUnlabelled(b) - isUnlabelled(a))) {
    context.fillStyle = colours[clipIndex];
    context.beginPath();
    context.arc(...getCanvasPosition(clipIndex), 3, 0, 2 * Math.PI);
    context.fill();
  }
}

function drawThumbnails(context) {
  const width = THUMBNAIL_SIZE_PX * Math.min(1, map.aspectRatio);
  const height = width / map.aspectRatio;
  for (const { clipIndex, x, y } of thumbnails) {
    const image = loadSpriteImage(clipIndex);
    const box = [x - width / 2, y - height / 2, width, height];
    if (image.complete) context.drawImage(image, 0, 0, image.width / (pageData.frameCount + 1), image.height, ...box);
    context.strokeStyle = getClipColour(clipIndex);
    context.strokeRect(...box);
  }
}

function drawSelectionRing(context) {
  const radius = thumbnails.length ? 0.8 * THUMBNAIL_SIZE_PX : 8;
  context.strokeStyle = "#1c2430";
  context.beginPath();
  context.arc(...getCanvasPosition(mapSelection.clipIndex), radius, 0, 2 * Math.PI);
  context.stroke();
}

function drawSelectionRectangle(context) {
  const [start, end] = mapSelection.corners;
  context.setLineDash([6, 4]);
  context.strokeRect(start.x, start.y, end.x - start.x, end.y - start.y);
}

function drawMap() {
  const side = viewport.sidePx;
  const context = canvas.getContext("2d");
  canvas.width = Math.round(side * devicePixelRatio);
  canvas.height = canvas.width;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.imageSmoothingEnabled = false;
  context.lineWidth = 2;
  thumbnails = getElement("thumbnails").checked ? selectThumbnails(side) : [];
  drawPoints(context);
  drawThumbnails(context);
  drawSelectionRing(context);
  if (mapSelection.corners) drawSelectionRectangle(context);
}

function requestRedraw() {
  cancelAnimationFrame(animationFrameId);
  animationFrameId = requestAnimationFrame(drawMap);
}
