// Renders the subject: one item at full size, or the members of a selection with a checkbox each.
const formatClipCount = (count) => `${count} ${pageData.clipNoun}${count === 1 ? "" : "s"}`;

function createItemView(itemIndex) {
  const animation = createItemPlayer(itemIndex, ...getSourceLines(items[itemIndex].clipIndex));
  const summedImage = Object.assign(createItemPlayer(itemIndex, "All its events"), { className: "summed" });
  return createElement("div", { id: "pick" }, animation, summedImage);
}

function setMembersChecked(itemIndices, isChecked) {
  const { selection } = subject;
  for (const itemIndex of itemIndices) selection.checkedIndices[isChecked ? "add" : "delete"](itemIndex);
  for (const [index, checkbox] of document.querySelectorAll("#members input").entries()) {
    checkbox.checked = selection.checkedIndices.has(selection.itemIndices[index]);
  }
  renderPanel();
}

function createMemberTile(itemIndex) {
  const { clipIndex } = items[itemIndex];
  const checkbox = createElement("input", {
    type: "checkbox",
    checked: subject.selection.checkedIndices.has(itemIndex),
    onchange: () => setMembersChecked([itemIndex], checkbox.checked),
  });
  return createElement("label", { title: getSourceLines(clipIndex).join(", ") }, checkbox, createClipPlayer(clipIndex));
}

function createSelectionView({ itemIndices }) {
  return Object.assign(createStrip(itemIndices.map(createMemberTile)), { id: "members" });
}

function renderSubject() {
  const { itemIndex, selection } = subject;
  const hint = "Click an answer to change it, or label a cluster or a selection from the map.";
  if (selection) getElement("subject").replaceChildren(createSelectionView(selection));
  else if (itemIndex !== null) getElement("subject").replaceChildren(createItemView(itemIndex));
  else getElement("subject").replaceChildren(createElement("p", {}, hint));
}

function describeSubject() {
  const { itemIndex, selection } = subject;
  if (selection) {
    return `${selection.title}: ${selection.checkedIndices.size} of ${formatClipCount(selection.itemIndices.length)} checked`;
  }
  if (itemIndex === null) return pickCount ? "All picks are answered" : "Nothing is selected";
  const answer = labelState.answers[itemIndex];
  const position = itemIndex < pickCount ? `Pick ${itemIndex + 1} of ${pickCount}` : "From the map";
  return answer === null ? position : `${position}: ${answer ? answer.name : "skipped"}`;
}
