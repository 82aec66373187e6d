// The label table that the page saves: the dataset's earlier rows, and a row for each labelled item.

// Parses CSV that has a line terminator after every row.
function parseCsv(text) {
  const rows = [[]];
  for (const [, quoted, plain, terminator] of text.matchAll(/(?:"([^"]*(?:""[^"]*)*)"|([^,\r\n]*))(,|\r\n)/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (terminator !== ",") rows.push([]);
  }
  return rows.slice(0, -1);
}

const formatCsvRow = (cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",") + "\r\n";
// A leading apostrophe keeps a spreadsheet from evaluating the text, and the reader from taking it as a missing value.
const escapeFormula = (text) => text.replace(/^(?='*[-=+@])/, "'");
const formatLabelCell = (name) => escapeFormula(RESERVED_NAME.test(name) ? `'${name}` : name);

function formatLabelTable() {
  const [header, ...earlierRows] = parseCsv(pageData.labelling.earlier);
  const classByCell = new Map([...labelState.classByInitialName].map(([name, value]) => [formatLabelCell(name), value]));
  const formatRow = ([file, label, ...otherCells], rowClass) =>
    formatCsvRow([file, rowClass ? formatLabelCell(rowClass.name) : label, ...otherCells, rowClass?.shortcut ?? ""]);

  const replacedRowIndices = new Set(items.flatMap((item, index) => (labelState.answers[index] ? item.replacedRows : [])));
  const keptRows = earlierRows.filter((_, rowIndex) => !replacedRowIndices.has(rowIndex));
  return [
    formatCsvRow([...header, pageData.labelling.shortcutColumn]),
    ...keptRows.map((row) => formatRow(row, classByCell.get(row[1]))),
    ...labelState.answers.map((answer, index) => (answer ? formatRow(items[index].row.map(escapeFormula), answer) : "")),
  ].join("");
}

function downloadLabelTable() {
  const table = new Blob(["\ufeff", formatLabelTable()], { type: "text/csv" });
  createElement("a", { href: URL.createObjectURL(table), download: "labels.csv" }).click();
}
