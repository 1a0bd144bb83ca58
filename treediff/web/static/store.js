// The page's state, and the one undo history of every change to the work.

/** @import { Drawing, Pair, State, Work } from "./types.js" */

const MAX_HISTORY_LENGTH = 200;
const PAD_SIDE = 1024; // px

/** @type {Work} */
export const EMPTY_WORK = {
  name: "",
  picture: null,
  strokes: [],
  dsl: "design",
  text: "",
  drawing: null,
  placement: {},
  baseline: null,
  isEdited: false,
  isPending: false,
  dpi: null,
  foundDpi: null,
  sheet: null,
  report: null,
  transcript: null,
};

/** @type {State} */
let state = {
  work: EMPTY_WORK,
  past: [],
  future: [],
  changeKey: null,
  selection: null,
  hover: null,
  tool: "draw",
  view: "overlay",
  unit: "mm",
  measuredPoints: [],
  activity: null,
  error: "",
};
/** @type {(() => void)[]} */
const listeners = [];

export const getState = () => state;
export const getWork = () => state.work;

/** @param {Partial<State>} changes */
export function setState(changes) {
  state = { ...state, ...changes };
  for (const listener of listeners) listener();
}

/**
 * Call `render` now, and again whenever an item that `select` returns has changed.
 * @param {(state: State) => unknown[]} select
 * @param {(state: State) => void} render
 */
export function watchState(select, render) {
  let previous = select(state);
  listeners.push(() => {
    const current = select(state);
    if (current.every((item, index) => Object.is(item, previous[index]))) return;
    previous = current;
    render(state);
  });
  render(state);
}

/**
 * Shape indices stay valid only while the program keeps its structure.
 * @param {Work} work
 */
function keepSelection(work) {
  /** @param {Drawing | null} drawing */
  const getStructure = (drawing) => drawing?.shapes.map((shape) => shape.name).join();
  const isSame = getStructure(work.drawing) === getStructure(state.work.drawing);
  return isSame ? {} : { selection: null, hover: null };
}

/**
 * Record an undo step, unless the previous change had the same `changeKey`.
 * @param {Partial<Work>} changes
 * @param {string | null} changeKey
 */
export function commitWork(changes, changeKey = null) {
  const work = { ...state.work, ...changes };
  const isMerged = changeKey !== null && changeKey === state.changeKey;
  const past = isMerged ? state.past : [...state.past, state.work].slice(-MAX_HISTORY_LENGTH);
  setState({ work, past, future: [], changeKey, error: "", ...keepSelection(work) });
}

/**
 * Complete the current undo step, as with the drawing of text that was committed earlier.
 * @param {Partial<Work>} changes
 */
export function amendWork(changes) {
  const work = { ...state.work, ...changes };
  setState({ work, ...keepSelection(work) });
}

/**
 * @param {-1 | 1} direction -1 to undo, and 1 to redo.
 * @returns {boolean} Whether there was a step in that direction.
 */
export function moveInHistory(direction) {
  const entries = [...state.past, state.work, ...state.future];
  const index = state.past.length + direction;
  const work = entries[index];
  if (!work) return false;
  const [past, future] = [entries.slice(0, index), entries.slice(index + 1)];
  setState({ work, past, future, changeKey: null, error: "", ...keepSelection(work) });
  return true;
}

/**
 * The fields of the work that follow from a new drawing.
 * @param {Drawing} drawing
 * @param {Work["placement"]} placement
 */
export function adoptDrawing(drawing, placement) {
  const { program: text, dsl, header, frame, size = placement.size } = drawing;
  return { drawing, text, dsl, placement: { header, frame, size } };
}

/** @param {Work} work */
export const hasSource = (work) => work.picture !== null || work.strokes.length > 0;

/**
 * The page's size in pixels: the picture's, or else that of a pad in the program's proportions.
 * @param {Work} work
 * @returns {Pair}
 */
export function getPageSize({ picture, drawing, placement }) {
  if (picture) return picture.size;
  const [width, height] = drawing?.page ?? placement.size ?? [1, 1];
  const scale = PAD_SIDE / Math.max(width, height);
  return [Math.max(Math.round(width * scale), 1), Math.max(Math.round(height * scale), 1)];
}
