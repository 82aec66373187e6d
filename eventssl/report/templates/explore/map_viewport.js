// The part of the map that the canvas shows. Map coordinates range from 0 to 1; canvas coordinates are CSS pixels.
const canvas = getElement("canvas");
const THUMBNAIL_SIZE_PX = 34;
const MAX_ZOOM = 32;
const viewport = { zoom: 1, centreX: 0.5, centreY: 0.5, sidePx: 0 };

const getMapScale = () => (viewport.sidePx - THUMBNAIL_SIZE_PX) * viewport.zoom;

function getCanvasPosition(clipIndex) {
  const [x, y] = map.positions[clipIndex];
  const { sidePx, centreX, centreY } = viewport;
  return [sidePx / 2 + (x - centreX) * getMapScale(), sidePx / 2 + (y - centreY) * getMapScale()];
}

// Scales the zoom by `factor`, and moves the map's point at the canvas position `source` to the position `target`.
function transformViewport(factor, source, target = source) {
  const half = viewport.sidePx / 2;
  const mapX = viewport.centreX + (source.x - half) / getMapScale();
  const mapY = viewport.centreY + (source.y - half) / getMapScale();
  viewport.zoom = Math.min(MAX_ZOOM, Math.max(1, viewport.zoom * factor));
  const margin = 0.5 / viewport.zoom;
  const clampToMap = (value) => Math.min(1 - margin, Math.max(margin, value));
  viewport.centreX = clampToMap(mapX - (target.x - half) / getMapScale());
  viewport.centreY = clampToMap(mapY - (target.y - half) / getMapScale());
  canvas.classList.toggle("zoomed", viewport.zoom > 1);
  requestRedraw();
}

const zoomAtCentre = (factor) => transformViewport(factor, { x: viewport.sidePx / 2, y: viewport.sidePx / 2 });
