// Renames a class, or merges it into another. Both also apply to the dataset's earlier labels.

// Returns the rename that the form describes, with `isMerge` if its new name denotes another class.
function readRenameForm() {
  const oldName = getElement("old-name").value;
  const typedName = cleanClassName(getElement("new-name").value);
  const otherClasses = labelState.classes.filter(({ name }) => name !== oldName);
  const target = findClass(otherClasses, typedName);
  return { oldName, newName: target?.name ?? typedName, isMerge: Boolean(target) };
}

function renderRenameButton() {
  const { newName, isMerge } = readRenameForm();
  getElement("rename").textContent = isMerge ? `Merge into ${newName}` : "Rename";
}

function renderClassEditor() {
  const selectedName = getElement("old-name").value;
  const names = getSortedClasses().map(({ name }) => name);
  getElement("old-name").replaceChildren(...names.map((name) => new Option(name, name, false, name === selectedName)));
  getElement("class-names").replaceChildren(...names.map((name) => new Option(name, name)));
  getElement("class-editor").hidden = !names.length;
  renderRenameButton();
}

function submitRename(event) {
  event.preventDefault();
  const { oldName, newName, isMerge } = readRenameForm();
  const error = isMerge || newName === oldName ? "" : describeInvalidName(newName);
  showMessage(error);
  if (error) return;
  getElement("new-name").value = "";
  document.activeElement.blur();
  getElement("class-editor").open = false;
  if (newName !== oldName) recordAction({ oldName, newName });
}

function initializeClassEditor() {
  Object.assign(getElement("rename-form"), { onsubmit: submitRename, oninput: renderRenameButton });
  stateListeners.push(renderClassEditor);
}
