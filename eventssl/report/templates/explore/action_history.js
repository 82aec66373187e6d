// The undo history, which is the page's only record of answers. It is kept in localStorage, so a reload loses nothing.
const actionHistory = { actions: [], appliedCount: 0 }; // The actions after the first `appliedCount` can be redone.
const stateListeners = []; // called after each change of `labelState`
let labelState = new LabelState([]);
let isStorageAvailable = true;

function accessStorage(callback) {
  try {
    callback(localStorage, pageData.labelling.storageKey);
  } catch {
    isStorageAvailable = false;
  }
}

function rebuildLabelState() {
  labelState = new LabelState(actionHistory.actions.slice(0, actionHistory.appliedCount));
  for (const listener of stateListeners) listener();
}

function restoreHistory() {
  accessStorage((storage, key) => {
    Object.assign(actionHistory, JSON.parse(storage.getItem(key)) ?? { actions: [], appliedCount: 0 });
  });
  rebuildLabelState();
}

function setAppliedCount(appliedCount) {
  actionHistory.appliedCount = appliedCount;
  accessStorage((storage, key) => storage.setItem(key, JSON.stringify(actionHistory)));
  rebuildLabelState();
}

function recordAction(action) {
  actionHistory.actions.splice(actionHistory.appliedCount, Infinity, action);
  setAppliedCount(actionHistory.actions.length);
}

const getUndoableAction = () => actionHistory.actions[actionHistory.appliedCount - 1];
const getRedoableAction = () => actionHistory.actions[actionHistory.appliedCount];
