// Pointer input on the map: a click selects a clip, a drag pans or selects an area, and a pinch zooms.
const MAX_CLICK_DISTANCE_PX = 6; // A pointer that moves further is dragging.
const WHEEL_ZOOM_PER_PIXEL = 0.01;
const MAX_WHEEL_DELTA_PX = 50; // so that one notch of a mouse wheel is not a jump
const pointerPositions = new Map(); // pointer id -> canvas position, for each pointer that is down
let gesture = null; // { start, isClick, selectsArea }, from the first pointer down until the last one is up

function getPointerPosition(event) {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

const computeDistance = (first, second) => Math.hypot(first.x - second.x, first.y - second.y);

// Returns the centre of the first two pointers and their distance, which is 1 for a single pointer.
function measurePointers() {
  const [first, second = first] = pointerPositions.values();
  return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, distance: computeDistance(first, second) || 1 };
}

function handlePointerDown(event) {
  if (event.button) return;
  const start = getPointerPosition(event);
  const isFirst = !pointerPositions.size;
  const selectsArea = isFirst && items.length > 0 && (event.shiftKey || getElement("select-area").checked);
  gesture = { start, isClick: isFirst, selectsArea };
  mapSelection.corners = null;
  pointerPositions.set(event.pointerId, start);
  canvas.setPointerCapture(event.pointerId);
}

function handlePointerMove(event) {
  if (!pointerPositions.has(event.pointerId)) return;
  const position = getPointerPosition(event);
  const before = measurePointers();
  pointerPositions.set(event.pointerId, position);
  gesture.isClick &&= computeDistance(gesture.start, position) < MAX_CLICK_DISTANCE_PX;
  if (gesture.selectsArea) {
    mapSelection.corners = [gesture.start, position];
    requestRedraw();
  } else {
    const after = measurePointers();
    transformViewport(after.distance / before.distance, before, after);
  }
}

function handlePointerEnd(event) {
  if (!pointerPositions.delete(event.pointerId) || pointerPositions.size) return;
  mapSelection.corners = null;
  requestRedraw();
  if (event.type === "pointercancel") return;
  if (gesture.isClick) selectClipAt(gesture.start);
  else if (gesture.selectsArea) selectRectangle(gesture.start, getPointerPosition(event));
}

// Browsers report a pinch on a touchpad as a wheel event with ctrlKey. The plain wheel scrolls the page.
function handleWheel(event) {
  if (!event.ctrlKey) return;
  event.preventDefault();
  const delta = Math.min(MAX_WHEEL_DELTA_PX, Math.max(-MAX_WHEEL_DELTA_PX, event.deltaY));
  transformViewport(Math.exp(-WHEEL_ZOOM_PER_PIXEL * delta), getPointerPosition(event));
}

function initializeMapGestures() {
  canvas.onpointerdown = handlePointerDown;
  canvas.onpointermove = handlePointerMove;
  canvas.onpointerup = handlePointerEnd;
  canvas.onpointercancel = handlePointerEnd;
  canvas.addEventListener("wheel", handleWheel, { passive: false });
}
