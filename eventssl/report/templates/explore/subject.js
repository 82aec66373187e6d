// The subject is what the next answer applies to: one item, or the checked members of a selection. Every answer goes
// through `answerSubject`, which refuses it unless the subject is on the screen.
const subject = { itemIndex: null, selection: null }; // `selection` is { title, itemIndices, checkedIndices }
const subjectListeners = []; // called after the subject is replaced

const showMessage = (message) => (getElement("message").textContent = message);
const hasSubject = () => subject.selection !== null || subject.itemIndex !== null;

function getSubjectItemIndices() {
  if (subject.selection) return [...subject.selection.checkedIndices];
  return subject.itemIndex === null ? [] : [subject.itemIndex];
}

function isSubjectVisible() {
  const { top, bottom, height } = getElement("subject").getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) >= 0.6 * Math.min(height, innerHeight);
}

function revealSubject() {
  getElement("labelling").scrollIntoView();
}

// Returns whether the subject was visible. If it was not, scrolls to it, so that the user can repeat the input.
function requireVisibleSubject() {
  if (isSubjectVisible()) return true;
  revealSubject();
  showMessage("The clip was off the screen, so nothing was changed.");
  return false;
}

function setSubject(itemIndex, selection = null) {
  Object.assign(subject, { itemIndex, selection });
  showMessage("");
  for (const listener of subjectListeners) listener();
}

// Shows the first unanswered pick from `startIndex` on, or else the first one before it, or else nothing.
function showUnansweredPick(startIndex = 0) {
  const pickAnswers = labelState.answers.slice(0, pickCount);
  const candidates = [pickAnswers.indexOf(null, startIndex), pickAnswers.indexOf(null)];
  setSubject(candidates.find((pickIndex) => pickIndex >= 0) ?? null);
}

function showAdjacentPick(step) {
  const pickIndex = Math.min(subject.itemIndex ?? pickCount, pickCount) + step;
  if (!subject.selection && pickIndex >= 0 && pickIndex < pickCount) setSubject(pickIndex);
}

function answerSubject(answer) {
  if (!requireVisibleSubject()) return;
  const itemIndices = getSubjectItemIndices();
  if (!itemIndices.length) return;
  recordAction({ itemIndices, answer });
  showUnansweredPick(subject.itemIndex ?? 0);
}

// Skipping keeps an existing answer, so that stepping through the answers cannot erase them.
function skipSubject() {
  if (subject.itemIndex === null) return;
  const isAnswered = labelState.answers[subject.itemIndex] !== null;
  if (!isAnswered) answerSubject(SKIPPED);
  else if (requireVisibleSubject()) showUnansweredPick(subject.itemIndex);
}

// Restores the state after the first `appliedCount` actions, and shows the items of the first action that it reverts.
function revertTo(appliedCount) {
  const { itemIndices } = actionHistory.actions[appliedCount];
  setAppliedCount(appliedCount);
  if (itemIndices?.length === 1) setSubject(itemIndices[0]);
  else if (itemIndices) setSubject(null, { title: "Undone", itemIndices, checkedIndices: new Set(itemIndices) });
}

function undoAction() {
  if (getUndoableAction() && requireVisibleSubject()) revertTo(actionHistory.appliedCount - 1);
}

function redoAction() {
  const action = getRedoableAction();
  if (!action || !requireVisibleSubject()) return;
  setAppliedCount(actionHistory.appliedCount + 1);
  if (action.itemIndices) showUnansweredPick(action.itemIndices[0]);
}

// Held-out clips are excluded: labels that follow the encoder's own clusters would inflate its test score.
function findSelectableItems(selectedClipIndices) {
  const itemIndices = selectedClipIndices.map((clipIndex) => itemIndexByClip.get(clipIndex));
  return itemIndices.filter((itemIndex) => items[itemIndex]?.isTraining);
}

// Makes the clips the subject. Those that have an answer start unchecked, so that they keep it.
function openSelection(title, selectedClipIndices) {
  const itemIndices = findSelectableItems(selectedClipIndices);
  const checkedIndices = new Set(itemIndices.filter((itemIndex) => labelState.answers[itemIndex] === null));
  setSubject(null, { title, itemIndices, checkedIndices });
  revealSubject();
}
