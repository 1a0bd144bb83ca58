// Requests to the server. Each throws an Error whose message can be shown to the user.

import { createId } from "./persistence.js";

/** @import { Answer, Drawing, Setup, Transcript, Work } from "./types.js" */

const pageId = createId();

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function sendRequest(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the server cannot be reached");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `the server failed with status ${response.status}`);
}

/**
 * @param {string} path
 * @param {Work} work
 * @param {object} [fields] They override those of `work`.
 * @param {AbortSignal} [signal]
 */
function sendProgram(path, { text, dsl, placement }, fields, signal) {
  const body = JSON.stringify({ program: text, dsl, ...placement, ...fields });
  const headers = { "Content-Type": "application/json" };
  return sendRequest(path, { method: "POST", headers, body, signal });
}

/** @returns {Promise<Setup>} */
export const fetchSetup = async () => (await sendRequest("setup")).json();

/** @param {string} name */
export const fetchExample = async (name) => (await sendRequest(`examples/${name}`)).blob();

/**
 * @param {Work} work
 * @returns {Promise<Drawing>}
 */
export const drawProgram = async (work) => (await sendProgram("draw", work)).json();

/**
 * @param {Work} work
 * @param {object} edit An operation of web/shape_edits.py or web/strokes.py.
 * @returns {Promise<Drawing>}
 */
export const editProgram = async (work, edit) => (await sendProgram("edit", work, { edit })).json();

/**
 * @param {Blob} body
 * @returns {Promise<Drawing>}
 */
export const loadProgram = async (body) =>
  (await sendRequest("load", { method: "POST", body: body.slice() })).json();

/**
 * @param {Work} work
 * @param {string} extension
 * @param {Record<string, string>} options
 */
export const exportProgram = async (work, extension, options) =>
  (await sendProgram(`export/${extension}?${new URLSearchParams(options)}`, work)).blob();

/**
 * @param {Work} work
 * @param {string} mode "edit" or "ask".
 * @param {string} instruction
 * @param {AbortSignal} signal
 * @returns {Promise<Omit<Transcript, "instruction"> & {drawing?: Drawing}>}
 */
export const sendInstruction = async (work, mode, instruction, signal) =>
  (await sendProgram(`instruct/${mode}`, work, { instruction }, signal)).json();

/**
 * Yield each better answer. Aborting `signal` stops the search.
 * @param {object} settings The fields of `FitSettings` in web/solve_routes.py.
 * @param {ArrayBuffer | string} file
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Answer>}
 */
export async function* streamAnswers(settings, file, signal) {
  const body = new Blob([JSON.stringify({ page: pageId, ...settings }), "\n", file]);
  const response = await sendRequest("fit", { method: "POST", body, signal });
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const readChunk = () =>
    reader.read().catch(() => Promise.reject(new Error("the connection to the server was lost")));
  let partialLine = "";
  for (let chunk = await readChunk(); !chunk.done; chunk = await readChunk()) {
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop() ?? "";
    for (const record of lines.map((line) => JSON.parse(line))) {
      signal.throwIfAborted();
      if (record.error) throw new Error(record.error);
      yield record;
    }
  }
}
