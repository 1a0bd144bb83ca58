// The keyboard: a cursor that stands in for the pointer on the stage, and the page's shortcuts.

import { getButton, getHtmlElement, getSvgElement } from "./dom.js";
import { applyEdit, deleteSelection, stepHistory } from "./editing.js";
import { clampToPage, startGesture, tapStage } from "./gestures.js";
import { formatPoints } from "./stage.js";
import { getState, setState } from "./store.js";
import {
  fitViewport,
  getScreenScale,
  panBy,
  STAGE_WIDTH,
  stage,
  toPagePoint,
  ZOOM_STEP,
  zoomBy,
} from "./viewport.js";

/** @import { Gesture } from "./gestures.js" */
/** @import { Pair } from "./types.js" */

const [COARSE_STEP, FINE_STEP] = [16, 2]; // px on screen
/** @type {Record<string, Pair>} */
const DIRECTION_BY_KEY = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** @type {Pair} In page widths. */
let cursor = [0.5, 0.5];
/** @type {Gesture | null} The stroke in progress. */
let gesture = null;
let hasMoved = false;

/** @param {Pair} point */
function setCursor(point) {
  cursor = clampToPage(point);
  getSvgElement("cursor").setAttribute("points", formatPoints([cursor, cursor]));
  getSvgElement("cursor").classList.toggle("pressed", gesture !== null);
}

function releaseCursor() {
  const finished = gesture;
  gesture = null;
  setCursor(cursor);
  finished?.finish(hasMoved);
}

function pressCursor() {
  if (gesture) return releaseCursor();
  if (getState().tool !== "draw") return tapStage(cursor);
  [gesture, hasMoved] = [startGesture(cursor), false];
  setCursor(cursor);
}

/** @param {number[]} offset In screen pixels. */
function applyArrow(offset) {
  const { tool, selection, work } = getState();
  const [dx, dy] = offset.map((length) => length / getScreenScale() / STAGE_WIDTH);
  if (tool === "pan") return panBy(-offset[0], -offset[1]);
  if (tool === "select" && selection !== null && work.drawing?.dsl === "design") {
    const [width] = work.drawing.page;
    const edit = { operation: "move", shape: selection, dx: dx * width, dy: dy * width };
    return applyEdit(edit, { changeKey: `nudge ${selection}`, isRelative: true });
  }
  setCursor([cursor[0] + dx, cursor[1] + dy]);
  hasMoved = true;
  gesture?.move(cursor);
}

function cancelInput() {
  gesture?.cancel?.();
  gesture = null;
  setCursor(cursor);
  setState({ selection: null, measuredPoints: [] });
}

/** @type {Record<string, () => void>} */
const ACTION_BY_KEY = {
  " ": pressCursor,
  Enter: pressCursor,
  Escape: cancelInput,
  Delete: deleteSelection,
  Backspace: deleteSelection,
  "+": () => zoomBy(ZOOM_STEP),
  "=": () => zoomBy(ZOOM_STEP),
  "-": () => zoomBy(1 / ZOOM_STEP),
  0: fitViewport,
};

/** @param {KeyboardEvent} event */
function handleStageKey(event) {
  const [direction, action] = [DIRECTION_BY_KEY[event.key], ACTION_BY_KEY[event.key]];
  if (event.ctrlKey || event.metaKey || event.altKey || !(direction || action)) return;
  event.preventDefault();
  if (action) action();
  else applyArrow(direction.map((sign) => sign * (event.shiftKey ? FINE_STEP : COARSE_STEP)));
}

/** @param {KeyboardEvent} event */
function handleShortcut(event) {
  const key = event.key?.toLowerCase();
  // A form's text is not part of the work, so it keeps the browser's own undo.
  const isInForm = event.target instanceof HTMLInputElement && event.target.form !== null;
  if (!(event.ctrlKey || event.metaKey) || event.altKey || isInForm) return;
  if (key === "enter") getButton("refit").click();
  if (key !== "z" && key !== "y") return;
  event.preventDefault();
  stepHistory(key === "y" || event.shiftKey ? 1 : -1);
}

export function mountKeyboard() {
  const board = getHtmlElement("board");
  board.addEventListener("keydown", handleStageKey);
  board.addEventListener("blur", releaseCursor);
  board.addEventListener("focus", () => {
    const { x, y, width, height } = stage.getBoundingClientRect();
    setCursor(toPagePoint([x + width / 2, y + height / 2]));
  });
  document.addEventListener("keydown", handleShortcut);
}
