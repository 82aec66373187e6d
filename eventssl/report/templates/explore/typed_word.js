// A name such as "3D" or "g1" contains shortcut keys, which answer at once. So the characters that were consumed as
// shortcuts are kept while the typing continues, and if Enter ends that word, its answers are reverted.
const MAX_KEY_INTERVAL_MS = 500; // between the keys of a word. Judging the next clip takes longer.
const MAX_MIXED_KEY_INTERVAL_MS = 2000; // in a word that starts with a character that is not a shortcut
const MAX_CONSUMED_LENGTH = 4; // A longer sequence is fast labelling.
let typedWord = null; // { consumedText, appliedCount before its first answer, maxIntervalMs, lastKeyTimeMs }

const endTypedWord = () => (typedWord = null);

function expireTypedWord(timeMs) {
  if (typedWord && timeMs - typedWord.lastKeyTimeMs > typedWord.maxIntervalMs) endTypedWord();
}

// Records that `text`, which ends with a shortcut key, is about to be consumed as an answer.
function extendTypedWord(text, timeMs) {
  const maxIntervalMs = text.length > 1 ? MAX_MIXED_KEY_INTERVAL_MS : MAX_KEY_INTERVAL_MS;
  typedWord ??= { consumedText: "", appliedCount: actionHistory.appliedCount, maxIntervalMs };
  typedWord.consumedText += text;
  typedWord.lastKeyTimeMs = timeMs;
}

// Ends the word on Enter. Returns whether its answers were reverted, and the whole word offered as a name instead.
function revertTypedWord() {
  if (!typedWord) return false;
  const { consumedText, appliedCount } = typedWord;
  const name = cleanClassName(consumedText + nameInput.value);
  endTypedWord();
  if (name.length < 2 || consumedText.length > MAX_CONSUMED_LENGTH || appliedCount >= actionHistory.appliedCount) return false;
  revertTo(appliedCount);
  requestConfirmation(name, "These keys were typed as one word, so their answers were undone.");
  return true;
}
