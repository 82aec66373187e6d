// The list of answers. Activating one makes its item the subject, so that the answer can be changed.
const answerTiles = new Map(); // item index -> tile

function createAnswerTile(itemIndex) {
  const tile = createItemPlayer(itemIndex, createElement("b"), itemIndex < pickCount ? `pick ${itemIndex + 1}` : "");
  tile.title = getSourceLines(items[itemIndex].clipIndex).join(", ");
  tile.dataset.itemIndex = itemIndex;
  return makeActivatable(tile, () => {
    tile.blur(); // Enter and Space now apply to the subject.
    setSubject(itemIndex);
    if (!isSubjectVisible()) revealSubject();
  });
}

// Updates the list in place, which keeps its scroll position and decodes each sprite once.
function renderAnswerList() {
  let nextTile = null;
  for (const [itemIndex, answer] of [...labelState.answers.entries()].reverse()) {
    if (answer === null) {
      answerTiles.get(itemIndex)?.remove();
      answerTiles.delete(itemIndex);
      continue;
    }
    if (!answerTiles.has(itemIndex)) {
      answerTiles.set(itemIndex, getElement("answers").insertBefore(createAnswerTile(itemIndex), nextTile));
    }
    nextTile = answerTiles.get(itemIndex);
    const caption = nextTile.querySelector("b");
    const text = answer ? answer.name : "skipped";
    if (caption.textContent !== text) caption.textContent = text;
    nextTile.classList.toggle("skipped", !answer);
  }
  getElement("review").hidden = !answerTiles.size;
}

function highlightSubjectTile() {
  for (const [itemIndex, tile] of answerTiles) tile.classList.toggle("current", itemIndex === subject.itemIndex);
}

function initializeAnswerList() {
  stateListeners.push(renderAnswerList);
  subjectListeners.push(highlightSubjectTile);
}
