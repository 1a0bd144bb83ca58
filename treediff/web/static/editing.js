// The actions that change the program directly, and undo and redo.

import * as api from "./api.js";
import { fitAfresh, fitPendingStrokes } from "./fitting.js";
import { cancelJobs, enqueueJob, startLongJob } from "./jobs.js";
import {
  adoptDrawing,
  amendWork,
  commitWork,
  EMPTY_WORK,
  getState,
  getWork,
  hasSource,
  moveInHistory,
} from "./store.js";

/** @import { Work } from "./types.js" */

const EDITED_STATUS = { isEdited: true, isPending: false, baseline: null, report: null };

/** Request the drawing of the editor's text. Invalid text keeps the previous drawing. */
function redrawProgram() {
  enqueueJob("draw", async (signal) => {
    const work = getWork();
    if (!work.text.trim()) return amendWork({ drawing: null });
    if (work.drawing?.program === work.text && work.drawing.dsl === work.dsl) return;
    const isCurrent = () => !signal.aborted && getWork().text === work.text;
    try {
      const drawing = await api.drawProgram(work);
      if (isCurrent()) amendWork(adoptDrawing(drawing, work.placement));
    } catch (error) {
      if (isCurrent()) throw error;
    }
  });
}

/**
 * @param {string} text
 * @param {string} changeKey
 */
export function setProgramText(text, changeKey) {
  commitWork({ text, ...EDITED_STATUS }, changeKey);
  redrawProgram();
}

/**
 * @param {object} edit An operation of web/shape_edits.py.
 * @param {object} [options]
 * @param {string | null} [options.changeKey] Edits with one key are one undo step.
 * @param {boolean} [options.isRelative] Whether it builds on the previous edit with that key.
 * @param {string} [options.text] The program to edit, if not the current one.
 * @param {Partial<Work>} [options.changes] Committed together with the edit.
 */
export function applyEdit(edit, { changeKey = null, isRelative = false, text, changes } = {}) {
  enqueueJob(isRelative ? null : changeKey, async (signal) => {
    const work = getWork();
    const drawing = await api.editProgram({ ...work, text: text ?? work.text }, edit);
    if (signal.aborted || getWork() !== work) return;
    const adopted = adoptDrawing(drawing, work.placement);
    commitWork({ ...adopted, ...EDITED_STATUS, ...changes }, changeKey);
  });
}

export function deleteSelection() {
  const shape = getState().selection;
  if (shape === null) return;
  // With the text fixed, a repeated request cannot delete the shape that takes over the index.
  applyEdit({ operation: "delete", shape }, { text: getWork().text, changeKey: getWork().text });
}

/**
 * @param {string} mode "edit" or "ask".
 * @param {string} instruction
 */
export function runInstruction(mode, instruction) {
  startLongJob("interpreting", async (signal) => {
    const work = getWork();
    const { drawing, ...reply } = await api.sendInstruction(work, mode, instruction, signal);
    signal.throwIfAborted();
    const transcript = { instruction, ...reply };
    if (!drawing) return amendWork({ transcript });
    commitWork({ ...adoptDrawing(drawing, work.placement), ...EDITED_STATUS, transcript });
  });
}

/** @param {string} dsl */
export function setLanguage(dsl) {
  const work = getWork();
  // Only a design has a scale.
  const changes = { dsl, dpi: null, sheet: null, strokes: work.sheet ? [] : work.strokes };
  if (hasSource(work)) return fitAfresh(changes);
  if (dsl === "design" && work.drawing?.dsl === work.dsl)
    return applyEdit({ operation: "convert" });
  cancelJobs();
  commitWork({ ...changes, ...EDITED_STATUS });
  redrawProgram();
}

export function clearWork() {
  cancelJobs();
  commitWork({ ...EMPTY_WORK, dsl: getWork().dsl });
}

/** Request whatever the current work lacks, as after an undo or a reload. */
export function resumeWork() {
  const { text, drawing, dsl, isPending } = getWork();
  if (text !== (drawing?.program ?? "") || (drawing && drawing.dsl !== dsl)) redrawProgram();
  if (isPending) fitPendingStrokes();
}

/** @param {-1 | 1} direction -1 to undo, and 1 to redo. */
export function stepHistory(direction) {
  cancelJobs();
  moveInHistory(direction);
  resumeWork();
}
