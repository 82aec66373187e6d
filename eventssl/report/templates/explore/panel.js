// The controls beside the subject: the status, a button for each class, and the other buttons.
let renderedClassesSignature = null;

const getSortedClasses = () => labelState.classes.toSorted((a, b) => compareNames(a.name, b.name));

function describeAction(action) {
  if (!action.itemIndices) return `renamed ${action.oldName} to ${action.newName}`;
  const [itemIndex] = action.itemIndices;
  const isOnePick = action.itemIndices.length === 1 && itemIndex < pickCount;
  const target = isOnePick ? `pick ${itemIndex + 1}` : formatClipCount(action.itemIndices.length);
  return action.answer === SKIPPED ? `skipped ${target}` : `labelled ${target} as ${action.answer}`;
}

// The buttons are replaced only if the classes changed, so that a focused button keeps the focus.
function renderClassButtons() {
  const signature = JSON.stringify(labelState.classes.map(({ name, shortcut }) => [name, shortcut]));
  if (signature === renderedClassesSignature) return;
  renderedClassesSignature = signature;
  const createButton = ({ name, shortcut }) => {
    const hint = shortcut ? [createElement("kbd", {}, shortcut), " "] : [];
    const properties = { className: "class single-click", onclick: () => answerSubject(name) };
    return createElement("button", properties, ...hint, createElement("span", {}, name));
  };
  getElement("classes").replaceChildren(...getSortedClasses().map(createButton));
}

function renderStatus() {
  const { answers } = labelState;
  const labelledCount = answers.filter(Boolean).length;
  const skippedCount = answers.filter((answer) => answer === SKIPPED).length;
  const lastAction = getUndoableAction();
  const answeredPickCount = answers.slice(0, pickCount).filter((answer) => answer !== null).length;
  Object.assign(getElement("progress"), { max: pickCount, value: answeredPickCount, hidden: !pickCount });
  getElement("subject-title").textContent = describeSubject();
  getElement("status").textContent =
    `${labelledCount} labelled, ${skippedCount} skipped.` + (lastAction ? ` You ${describeAction(lastAction)}.` : "");
  getElement("storage-warning").hidden = isStorageAvailable;
}

function renderPanel() {
  const { itemIndex, selection } = subject;
  const itemIndices = getSubjectItemIndices();
  renderStatus();
  renderClassButtons();
  getElement("classes").disabled = !itemIndices.length;
  getElement("new").hidden = !hasSubject();
  getElement("selection-controls").hidden = !selection;
  getElement("pick-controls").hidden = Boolean(selection) || !pickCount;
  getElement("previous").disabled = itemIndex === 0;
  getElement("next").disabled = itemIndex === null || itemIndex >= pickCount - 1;
  getElement("skip").disabled = itemIndex === null;
  getElement("remove").hidden = !itemIndices.some((index) => labelState.answers[index]);
  getElement("undo").disabled = !getUndoableAction();
  getElement("redo").disabled = !getRedoableAction();
  getElement("save").disabled = !getUndoableAction();
}

function initializePanel() {
  const clickHandlers = {
    previous: () => showAdjacentPick(-1),
    next: () => showAdjacentPick(1),
    skip: skipSubject,
    remove: () => answerSubject(SKIPPED),
    undo: undoAction,
    redo: redoAction,
    save: downloadLabelTable,
    "check-all": () => setMembersChecked(subject.selection.itemIndices, true),
    "check-none": () => setMembersChecked(subject.selection.itemIndices, false),
    "close-selection": () => showUnansweredPick(),
  };
  for (const [id, handler] of Object.entries(clickHandlers)) getElement(id).onclick = handler;
  stateListeners.push(renderPanel);
  subjectListeners.push(renderSubject, renderPanel);
}
