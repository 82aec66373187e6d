// The classes and the answers, as a pure function of a list of actions.
//
// An item is a clip that the page can label: first the picks, and then the map's other unlabelled training clips.
// An action is { itemIndices, answer }, where `answer` is a class name or SKIPPED; or { oldName, newName }.
const { items, pickCount } = pageData.labelling;
const SKIPPED = "";

class LabelState {
  constructor(actions) {
    // A class is { name, shortcut, colourIndex, isInitial, answerCount }. An initial class exists without answers.
    this.classes = pageData.labelling.classes.map((initialClass, colourIndex) => ({
      ...initialClass,
      colourIndex,
      isInitial: true,
      answerCount: 0,
    }));
    this.classByInitialName = new Map(this.classes.map((initialClass) => [initialClass.name, initialClass]));
    this.answers = items.map(() => null); // for each item: a class, SKIPPED, or null if it is unanswered
    this.nextColourIndex = this.classes.length;
    updateShortcuts(this.classes, this.classes);
    for (const action of actions) {
      if (action.itemIndices) this.applyAnswer(action);
      else this.applyRename(action);
    }
  }

  getClass(name) {
    return this.classes.find((other) => other.name === name);
  }

  createClass(name) {
    const newClass = { name, shortcut: "", colourIndex: this.nextColourIndex++, isInitial: false, answerCount: 0 };
    this.classes.push(newClass);
    return newClass;
  }

  applyAnswer({ itemIndices, answer }) {
    const newAnswer = answer === SKIPPED ? SKIPPED : (this.getClass(answer) ?? this.createClass(answer));
    const isNewClass = newAnswer && !newAnswer.isInitial && !newAnswer.answerCount;
    for (const itemIndex of itemIndices) {
      if (this.answers[itemIndex]) this.answers[itemIndex].answerCount--;
      if (newAnswer) newAnswer.answerCount++;
      this.answers[itemIndex] = newAnswer;
    }
    this.classes = this.classes.filter((other) => other.isInitial || other.answerCount);
    if (isNewClass) updateShortcuts(this.classes, [newAnswer]);
  }

  // Renames a class or, if `newName` exists, merges it into that class.
  applyRename({ oldName, newName }) {
    const source = this.getClass(oldName);
    const target = this.getClass(newName) ?? Object.assign(source, { name: newName });
    if (target !== source) {
      target.answerCount += source.answerCount;
      target.isInitial ||= source.isInitial;
      this.classes = this.classes.filter((other) => other !== source);
      this.answers = this.answers.map((answer) => (answer === source ? target : answer));
      for (const [name, initialClass] of this.classByInitialName) {
        if (initialClass === source) this.classByInitialName.set(name, target);
      }
    }
    updateShortcuts(this.classes, [target]);
  }
}
