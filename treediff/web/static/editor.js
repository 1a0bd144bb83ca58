// The program's text. A highlighted copy lies under the transparent textarea.

import { createElement, getElement, getHtmlElement } from "./dom.js";
import { setProgramText } from "./editing.js";
import { createId } from "./persistence.js";
import { getState, getWork, setState, watchState } from "./store.js";

/** @import { State, Work } from "./types.js" */

const TYPING_TIMEOUT = 1000; // ms without input, after which typing is a new undo step
const MAX_COLORED_LENGTH = 30_000; // characters

const textarea = getElement("program", HTMLTextAreaElement);
const highlighted = getHtmlElement("highlighted");
/** @type {HTMLElement[]} The text of each shape, by its index. */
let shapeElements = [];

/** @param {Work} work The spans of a drawing are valid only for the text that it was made from. */
const listShapes = ({ text, drawing }) => (drawing?.program === text ? drawing.shapes : []);

/** @param {string} text */
function colorHeads(text) {
  return text
    .split(/(?<=\()([^\s()]+)/)
    .map((part, index) => (index % 2 ? createElement("b", {}, part) : part));
}

/** @param {State} state */
function renderText({ work }) {
  const { text } = work;
  if (textarea.value !== text) textarea.value = text;
  const root = createElement("span");
  const openNodes = [{ element: root, end: text.length }];
  let offset = 0;
  /** @param {number} end Append the text up to `end`, and close the nodes that it completes. */
  const advanceTo = (end) => {
    for (let node = openNodes.at(-1); node; node = openNodes.at(-1)) {
      const part = text.slice(offset, Math.min(node.end, end));
      node.element.append(...(text.length > MAX_COLORED_LENGTH ? [part] : colorHeads(part)));
      offset += part.length;
      if (node.end > end) return;
      openNodes.pop();
    }
  };
  shapeElements = listShapes(work).map(({ span: [start, end] }) => {
    const element = createElement("span");
    advanceTo(start);
    openNodes.at(-1)?.element.append(element);
    openNodes.push({ element, end });
    return element;
  });
  advanceTo(text.length);
  highlighted.replaceChildren(root, "\n"); // the newline gives a last empty line its height
}

/** @param {State} state */
function renderHighlights({ selection, hover }) {
  for (const [index, element] of shapeElements.entries()) {
    element.classList.toggle("selected", index === selection);
    element.classList.toggle("hovered", index === hover);
  }
}

/** @param {State} state Only the editor scrolls, and not the page around it. */
function revealSelection({ selection }) {
  const [element, editor] = [shapeElements[selection ?? -1], getHtmlElement("editor")];
  if (!element || document.activeElement === textarea) return;
  const top = element.getBoundingClientRect().top - editor.getBoundingClientRect().top;
  if (top < 0 || top > editor.clientHeight - 24) editor.scrollTop += top - editor.clientHeight / 3;
}

function selectAtCaret() {
  const [shapes, caret] = [listShapes(getWork()), textarea.selectionStart];
  if (document.activeElement !== textarea || !shapes.length) return;
  const index = shapes.findLastIndex(({ span: [start, end] }) => start <= caret && caret < end);
  const selection = index < 0 ? null : index;
  if (selection !== getState().selection) setState({ selection });
}

export function mountEditor() {
  watchState(({ work }) => [work.text, work.drawing], renderText);
  watchState(
    ({ work, selection, hover }) => [work.text, work.drawing, selection, hover],
    renderHighlights,
  );
  watchState(({ selection }) => [selection], revealSelection);
  let [changeKey, inputTime] = ["", -Infinity];
  textarea.addEventListener("input", ({ timeStamp }) => {
    if (timeStamp - inputTime > TYPING_TIMEOUT) changeKey = createId();
    inputTime = timeStamp;
    setProgramText(textarea.value, changeKey);
  });
  textarea.addEventListener("pointermove", ({ clientX, clientY }) => {
    const elements = document.elementsFromPoint(clientX, clientY);
    const index = shapeElements.findLastIndex((element) => elements.includes(element));
    setState({ hover: index < 0 ? null : index });
  });
  textarea.addEventListener("pointerleave", () => setState({ hover: null }));
  for (const type of ["keyup", "click", "selectionchange"]) {
    textarea.addEventListener(type, selectAtCaret);
  }
}
