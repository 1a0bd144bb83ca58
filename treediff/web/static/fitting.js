// The actions that fit a program to the picture and the strokes.

import * as api from "./api.js";
import { getInput } from "./dom.js";
import { startLongJob } from "./jobs.js";
import { addAsset, getAsset } from "./persistence.js";
import {
  adoptDrawing,
  amendWork,
  commitWork,
  EMPTY_WORK,
  getPageSize,
  getWork,
  setState,
} from "./store.js";

/** @import { Picture, Stroke, Work } from "./types.js" */

/**
 * Fit `work`. Unless `isCommitted`, it replaces the current work only once there is an answer.
 * @param {Work} work
 * @param {AbortSignal} signal
 * @param {{start?: string, file?: ArrayBuffer, isCommitted?: boolean}} options
 */
async function fitWork(work, signal, { start, file, isCommitted = false }) {
  const { dsl, strokes, dpi, sheet, placement } = work;
  const needsPreview = file !== undefined || sheet !== getWork().sheet;
  const settings = {
    ...{ dsl, strokes, dpi, sheet, header: placement.header, preview: needsPreview },
    start: start?.trim() ? start : null,
    seconds: getInput("seconds").valueAsNumber,
    ...(work.picture ? { input: work.picture.input, crop: work.picture.crop } : {}),
    ...(work.picture ? {} : { pad: getPageSize(work) }),
  };
  const content = file ?? getAsset(work.picture?.fileId ?? "") ?? "";
  let { picture } = work;
  let applyChanges = isCommitted ? amendWork : commitWork;
  for await (const { preview, ...answer } of api.streamAnswers(settings, content, signal)) {
    const { verdict, report, missing, size, reduction } = answer;
    if (preview && picture) {
      const fileId = file ? addAsset(file) : picture.fileId;
      picture = { ...picture, fileId, previewId: addAsset(preview), size, reduction };
    }
    applyChanges({
      ...work,
      ...adoptDrawing(answer, placement),
      ...{ picture, foundDpi: answer.dpi, report: { verdict, report, missing, size } },
      ...{ baseline: null, isEdited: false, isPending: false, transcript: null },
    });
    if (file && applyChanges === commitWork) setState({ tool: "select" });
    applyChanges = amendWork;
  }
}

/**
 * Fit the current work again with `changes`, as one undo step.
 * @param {Partial<Work>} changes
 */
export function fitAfresh(changes = {}) {
  startLongJob("fitting", (signal) => fitWork({ ...getWork(), ...changes }, signal, {}));
}

/** Fit again, starting from the editor's text. */
export function refitProgram() {
  startLongJob("fitting", (signal) => fitWork(getWork(), signal, { start: getWork().text }));
}

/**
 * A picture that cannot be read, or that is blank, leaves the work as it was.
 * @param {string} name
 * @param {() => Promise<Blob>} readFile
 * @param {Pick<Picture, "input" | "crop">} options
 */
export function openPicture(name, readFile, options) {
  startLongJob("fitting", async (signal) => {
    /** @type {Picture} */
    const picture = { fileId: "", previewId: "", size: [1, 1], reduction: 1, ...options };
    const work = { ...EMPTY_WORK, name, picture, dsl: getWork().dsl };
    try {
      await fitWork(work, signal, { file: await (await readFile()).arrayBuffer() });
    } catch (error) {
      throw new Error(`${name}: ${error instanceof Error ? error.message : error}`);
    }
  });
}

/**
 * A design of a picture, or an edited one, keeps its shapes and gains those of the new strokes.
 * @param {Stroke} stroke
 */
export function addStroke(stroke) {
  const { strokes, baseline, drawing, picture, isEdited } = getWork();
  const isAdditive = drawing?.dsl === "design" && (picture !== null || isEdited);
  const newBaseline = isAdditive ? { text: drawing.program, strokeCount: strokes.length } : null;
  commitWork({ strokes: [...strokes, stroke], baseline: baseline ?? newBaseline, isPending: true });
  fitPendingStrokes();
}

export function fitPendingStrokes() {
  startLongJob("fitting", async (signal) => {
    const work = getWork();
    const { baseline, strokes, drawing } = work;
    if (!baseline) {
      // A search continues from its program. An unedited design adds nothing to its strokes.
      const start =
        work.dsl !== "design" && drawing?.dsl === work.dsl ? drawing.program : undefined;
      return fitWork(work, signal, { start, isCommitted: true });
    }
    // The strokes since the baseline are read together, so that several can outline one shape.
    const edit = { operation: "draw", strokes: strokes.slice(baseline.strokeCount) };
    const edited = await api.editProgram({ ...work, text: baseline.text }, edit);
    signal.throwIfAborted();
    const status = { isEdited: true, isPending: false, report: null };
    amendWork({ ...adoptDrawing(edited, work.placement), ...status });
  });
}
