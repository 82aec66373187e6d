// Helpers that the page's scripts share. Text from the dataset is inserted as text nodes, never as markup.
const pageData = JSON.parse(document.getElementById("values").textContent);
const getElement = (id) => document.getElementById(id);

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const getSpriteUrl = (sprite) => `data:image/png;base64,${sprite}`;

// `sprite` is a base64 PNG: the sum of a clip's frames and then each frame, side by side. CSS animates it.
function createPlayer(sprite, aspectRatio, ...captionLines) {
  const viewport = createElement("div", { className: "player" });
  viewport.style.backgroundImage = `url(${getSpriteUrl(sprite)})`;
  viewport.style.aspectRatio = aspectRatio;
  const lines = captionLines.filter(Boolean).map((line) => createElement("div", {}, line));
  return createElement("figure", {}, viewport, createElement("figcaption", {}, ...lines));
}

const formatTimeRange = (startSeconds, endSeconds) => `${+startSeconds.toFixed(3)} to ${+endSeconds.toFixed(3)} s`;
const compareNames = new Intl.Collator("en", { numeric: true }).compare;
const createStrip = (tiles) => createElement("div", { className: "strip" }, ...tiles);

// Makes `element` a button for the pointer, the keyboard and screen readers.
function makeActivatable(element, callback) {
  const handleKeyDown = (event) => {
    const isActivation = event.key === " " || event.key === "Enter";
    if (!isActivation || event.defaultPrevented) return;
    event.preventDefault();
    callback();
  };
  return Object.assign(element, { role: "button", tabIndex: 0, onclick: callback, onkeydown: handleKeyDown });
}
