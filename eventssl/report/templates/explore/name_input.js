// The input for a class name. Its text becomes an answer only on Enter or Add, and exactly as the button beside it says.
const nameInput = getElement("name");
const nameEntry = {
  isImplicit: false, // A typed character opened the input, rather than Enter or a click. It may be a wrong key.
  needsConfirmation: false, // The text was refused once, and a second Enter accepts it.
};

const getTypedName = () => cleanClassName(nameInput.value);

// Returns the first class whose name starts with the typed text, unless that text already denotes a class.
function findCompletion() {
  const name = getTypedName();
  return name && !findClass(labelState.classes, name) ? findClassesByPrefix(getSortedClasses(), name)[0] : undefined;
}

function renderNameEntry() {
  const name = getTypedName();
  const existingClass = findClass(labelState.classes, name);
  const completion = findCompletion();
  const caption = existingClass ? `Label as ${existingClass.name}` : `New class ${name}`;
  Object.assign(getElement("add"), { hidden: !name, textContent: caption });
  getElement("completion").replaceChildren(...(completion ? [createElement("kbd", {}, "Tab"), " ", completion.name] : []));
}

function setNameText(text) {
  nameInput.value = text;
  nameEntry.needsConfirmation = false;
  renderNameEntry();
}

function openNameInput(isImplicit) {
  if (!isSubjectVisible()) revealSubject();
  if (isImplicit) setNameText("");
  nameEntry.isImplicit = isImplicit;
  nameInput.focus({ preventScroll: true });
}

function closeNameInput() {
  setNameText("");
  nameEntry.isImplicit = false;
  nameInput.blur();
}

// Selects `name` in the input, so that Enter accepts it and any other text replaces it.
function requestConfirmation(name, reason) {
  openNameInput(true);
  setNameText(name);
  nameInput.select();
  nameEntry.needsConfirmation = true;
  showMessage(`${reason} Press Enter to use "${name}", or Esc.`);
}

// Returns whether the new class `name` is as likely to be a wrong key, an abbreviation, or misdirected shortcut keys.
function isAmbiguousName(name) {
  const isShortcut = (key) => labelState.classes.some(({ shortcut }) => shortcut === key);
  const isFragment = [...name].length === 1 || Boolean(findCompletion());
  return (nameEntry.isImplicit && isFragment) || [...name].every(isShortcut);
}

function submitName(isConfirmed) {
  const name = getTypedName();
  const existingClass = findClass(labelState.classes, name);
  if (!name) closeNameInput();
  else if (existingClass) answerSubject(existingClass.name);
  else if (describeInvalidName(name)) showMessage(describeInvalidName(name));
  else if (!isConfirmed && isAmbiguousName(name)) requestConfirmation(name, "This would be a new class.");
  else answerSubject(name);
}

function initializeNameInput() {
  nameInput.oninput = () => {
    nameEntry.needsConfirmation = false;
    showMessage("");
    renderNameEntry();
  };
  nameInput.onpointerdown = () => (nameEntry.isImplicit = false);
  getElement("add").onclick = () => submitName(true);
  stateListeners.push(renderNameEntry);
  subjectListeners.push(closeNameInput); // A name never carries over to another subject.
}
