// Starts the page. The other scripts only define functions and state.
function updatePlayback() {
  document.body.classList.toggle("paused", !getElement("playing").checked);
}

function resizeMap() {
  viewport.sidePx = canvas.clientWidth;
  requestRedraw();
}

function initializeMap() {
  getElement("zoom-in").onclick = () => zoomAtCentre(2);
  getElement("zoom-out").onclick = () => zoomAtCentre(0.5);
  getElement("colour").onchange = updateColours;
  getElement("thumbnails").onchange = requestRedraw;
  getElement("playing").onchange = updatePlayback;
  getElement("playing").checked = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  new ResizeObserver(resizeMap).observe(canvas);
  stateListeners.push(renderLabelLines, () => getElement("colour").value === "label" && updateColours());
  initializeMapGestures();
  updatePlayback();
  updateColours();
  renderSelectedClip();
}

function restoreLabelling() {
  restoreHistory();
  showUnansweredPick();
}

function initializeLabelling() {
  getElement("labelling").hidden = false;
  getElement("select-area").parentElement.hidden = false;
  initializePanel();
  initializeAnswerList();
  initializeClassEditor();
  initializeNameInput();
  initializeKeyboard();
  initializePointer();
  // The same page may be open in another tab. The key is null if the storage was cleared.
  addEventListener("storage", ({ key }) => [pageData.labelling.storageKey, null].includes(key) && restoreLabelling());
  restoreLabelling();
}

initializeMap();
renderLabelErrors();
pageData.clusterFractions.forEach(renderCluster);
if (items.length) initializeLabelling();
