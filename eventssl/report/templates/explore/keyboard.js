// Routes each key press. Only two keys give a label: a class's digit, and Enter on a name that the input shows.
const isCharacter = (event) => [...event.key].length === 1 && event.key !== " ";
const getShortcutClass = (key) => labelState.classes.find(({ shortcut }) => shortcut === key);

// Consumes the event. A held key acts once, since it would otherwise answer clips that the user has not seen.
function runCommand(event, command) {
  event.preventDefault();
  if (!event.repeat) command();
}

function answerWithShortcut(event, precedingText) {
  if (isSubjectVisible()) extendTypedWord(precedingText + event.key, event.timeStamp);
  answerSubject(getShortcutClass(event.key).name);
}

// After one wrong key the shortcuts still work, unless the key continues the name of a class.
function isShortcutInNameInput(key) {
  const text = nameInput.value.trim();
  const isWrongKey = text.length <= 1 && !(text && findClassesByPrefix(labelState.classes, text + key).length);
  return Boolean(getShortcutClass(key)) && nameEntry.isImplicit && (isWrongKey || nameEntry.needsConfirmation);
}

function handleEnterInNameInput() {
  if (!revertTypedWord()) submitName(nameEntry.needsConfirmation);
}

function handleKeyInNameInput(event) {
  const completion = event.key === "Tab" && !event.shiftKey && findCompletion();
  if (completion) {
    endTypedWord();
    runCommand(event, () => setNameText(completion.name));
  } else if (event.key === "Enter") {
    runCommand(event, handleEnterInNameInput);
  } else if (event.key === "Escape") {
    showMessage("");
    closeNameInput();
  } else if (isShortcutInNameInput(event.key)) {
    runCommand(event, () => answerWithShortcut(event, nameEntry.needsConfirmation ? "" : nameInput.value));
  }
}

function handleEnter(event, focusedControl) {
  if (focusedControl && !wasFocusedByPointer(focusedControl)) {
    if (event.repeat) event.preventDefault();
  } else {
    runCommand(event, () => revertTypedWord() || (hasSubject() && openNameInput(false)));
  }
}

// Space and the arrows belong to the focused control, and scroll the page while the subject is off the screen.
function handleNavigationKey(event) {
  if (event.key === " " && subject.itemIndex !== null) {
    if (typedWord) extendTypedWord(" ", event.timeStamp);
    runCommand(event, skipSubject);
  } else if (event.key === "ArrowLeft" || event.key === "ArrowRight") {
    event.preventDefault();
    showAdjacentPick(event.key === "ArrowLeft" ? -1 : 1);
  }
}

function handleKeyOnPage(event) {
  const focusedControl = event.target.closest("button, input, select, summary, [role=button]");
  if (event.key === "Enter") {
    handleEnter(event, focusedControl);
  } else if (event.key === "Backspace") {
    runCommand(event, event.shiftKey ? redoAction : undoAction);
  } else if (event.key === "Escape") {
    showUnansweredPick();
  } else if (hasSubject() && getShortcutClass(event.key)) {
    focusedControl?.blur();
    runCommand(event, () => answerWithShortcut(event, ""));
  } else if (hasSubject() && (isCharacter(event) || event.key === "Dead")) {
    openNameInput(true); // The browser then inserts the character.
  } else if (!focusedControl && isSubjectVisible()) {
    handleNavigationKey(event);
  }
}

function handleControlKey(event) {
  const key = event.key.toLowerCase();
  if (key === "s") runCommand(event, () => getElement("save").click());
  else if (event.target.matches("input[type=text]")) return;
  else if (key === "z") runCommand(event, event.shiftKey ? redoAction : undoAction);
  else if (key === "y") runCommand(event, redoAction);
}

function handleKeyDown(event) {
  if (!event.key || event.isComposing || ["Shift", "AltGraph", "CapsLock"].includes(event.key)) return;
  const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  const editsName = event.target === nameInput && nameInput.value && event.key !== "Escape";
  const continuesWord = !hasModifier && (isCharacter(event) || [" ", "Enter", "Dead"].includes(event.key));
  if (!editsName && continuesWord) expireTypedWord(event.timeStamp);
  else if (!editsName) endTypedWord();

  if (hasModifier) {
    if (!event.altKey) handleControlKey(event);
  } else if (event.target === nameInput) {
    handleKeyInNameInput(event);
  } else if (!event.target.closest("#rename-form")) {
    handleKeyOnPage(event);
  }
}

function initializeKeyboard() {
  addEventListener("keydown", handleKeyDown, { capture: true });
  addEventListener("pointerdown", endTypedWord, { capture: true });
  // A virtual keyboard may submit the form without a keydown event for Enter.
  getElement("new").onsubmit = (event) => runCommand(event, handleEnterInNameInput);
}
