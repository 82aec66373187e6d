// The rules for class names, which follow those of the label table's reader, and for their shortcut keys.
const SHORTCUT_KEYS = [..."1234567890"]; // Digits only, so that typing a letter never gives an answer.
const RESERVED_NAME = new RegExp(`^(?:${pageData.labelling.reservedNamePattern})$`);

function cleanClassName(text) {
  const withSingleSpaces = text.normalize("NFC").replace(/[\s\p{Cc}]+/gu, " ");
  return withSingleSpaces.replace(/^[ \p{Cf}]+|[ \p{Cf}]+$/gu, "");
}

// Returns a key that is equal for names that a label table merges, or rejects as one class with two spellings.
function computeNameKey(name) {
  const key = name
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .replace(/[\u02bc\u2018\u2019]/g, "'")
    .replace(/[\u201c\u201d]/g, '"')
    .toLowerCase()
    .replaceAll("\u00df", "ss")
    .replace(/(.)\.$/, "$1");
  const integer = key.match(/^([-+]?\d+)(?:[.,]0+)?$/);
  return integer ? String(BigInt(integer[1])) : key;
}

// Returns the class that `name` denotes, if any. An exact match has precedence: a dataset may have both "a" and "A".
function findClass(classes, name) {
  const key = computeNameKey(name);
  return classes.find((other) => other.name === name) ?? classes.find((other) => computeNameKey(other.name) === key);
}

function findClassesByPrefix(classes, prefix) {
  return classes.filter(({ name }) => name.toLowerCase().startsWith(prefix.toLowerCase()));
}

// Returns the reason why `name` cannot be a new class, or "".
function describeInvalidName(name) {
  if (!name) return "Type a name.";
  if (RESERVED_NAME.test(name) || /^'*--?$/.test(name)) return `A table reads "${name}" as no label. Choose another name.`;
  return /[;|]/.test(name) ? `A table reads "${name}" as a list of classes. Choose a name without ; and |.` : "";
}

// A name that starts with a digit must be typable, so that digit can only be the key of the class that it spells.
function isShortcutAllowed(classes, owner, key) {
  const startsOtherName = classes.some((other) => other.name.startsWith(key) && other.name !== key);
  const ownsDigit = classes.some((other) => other.name === key) || /^\d/.test(owner.name);
  return !startsOtherName && (!ownsDigit || owner.name === key);
}

// Revokes the keys that the names in `classes` no longer allow, and gives a free key to each of `newClasses` without one.
function updateShortcuts(classes, newClasses) {
  for (const owner of classes) {
    if (owner.shortcut && !isShortcutAllowed(classes, owner, owner.shortcut)) owner.shortcut = "";
  }
  const isFree = (key) => classes.every((other) => other.shortcut !== key);
  for (const owner of newClasses) {
    owner.shortcut ||= SHORTCUT_KEYS.find((key) => isFree(key) && isShortcutAllowed(classes, owner, key)) ?? "";
  }
}
