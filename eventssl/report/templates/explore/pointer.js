// Keeps the pointer from answering twice, and from taking the keyboard away from the subject.
const MAX_DOUBLE_CLICK_INTERVAL_MS = 350; // for touch screens, which do not all count clicks
const MAX_DOUBLE_CLICK_DISTANCE_PX = 16;
let previousClick = null;
let pointerTarget = null; // of the last pointerdown, until Tab moves the focus

const wasFocusedByPointer = (control) => (control.closest("label") ?? control).contains(pointerTarget);

function isRepeatedClick(event) {
  if (event.detail > 1) return true;
  if (!previousClick || event.timeStamp - previousClick.timeStamp > MAX_DOUBLE_CLICK_INTERVAL_MS) return false;
  return Math.hypot(event.x - previousClick.x, event.y - previousClick.y) < MAX_DOUBLE_CLICK_DISTANCE_PX;
}

function filterClick(event) {
  if (!event.detail) return; // The keyboard activated the control.
  if (event.target.closest(".single-click") && isRepeatedClick(event)) {
    event.stopPropagation();
    showMessage("The second click of a double click was ignored.");
  }
  previousClick = event;
  event.target.closest("#answer-controls button")?.blur(); // so that Space skips, instead of repeating this button
}

function initializePointer() {
  addEventListener("click", filterClick, { capture: true });
  addEventListener("pointerdown", (event) => (pointerTarget = event.target), { capture: true });
  addEventListener("keydown", (event) => event.key === "Tab" && (pointerTarget = null));
}
