// Saving the history in IndexedDB. Each tab has its own record; a new tab starts from the latest.

import { getState, setState, watchState } from "./store.js";

/** @import { State, Work } from "./types.js" */
/** @typedef {Pick<State, "work" | "past" | "future" | "unit" | "tool">} SavedState */
/** @typedef {SavedState & {id: string, time: number, assetIds: string[]}} SavedSession */

const FORMAT_VERSION = 1;
const MAX_SESSIONS = 8;

/** @type {Map<string, ArrayBuffer | string>} Files and previews, which history entries share. */
const assets = new Map();

export const createId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

/** @param {string} id */
export const getAsset = (id) => assets.get(id);

/** @param {ArrayBuffer | string} content */
export function addAsset(content) {
  const id = createId();
  assets.set(id, content);
  return id;
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function awaitRequest(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

function openDatabase() {
  const request = indexedDB.open("treediff", FORMAT_VERSION);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("sessions", { keyPath: "id" });
    request.result.createObjectStore("assets");
  };
  return awaitRequest(request);
}

/**
 * Load this tab's record, and delete the oldest records and the assets that none refers to.
 * @param {IDBDatabase} database
 * @param {string} sessionId
 */
async function restoreSession(database, sessionId) {
  const transaction = database.transaction(["sessions", "assets"], "readwrite");
  const sessionStore = transaction.objectStore("sessions");
  const assetStore = transaction.objectStore("assets");
  /** @type {SavedSession[]} */
  const sessions = await awaitRequest(sessionStore.getAll());
  sessions.sort((a, b) => +(b.id === sessionId) - +(a.id === sessionId) || b.time - a.time);
  for (const { id } of sessions.splice(MAX_SESSIONS)) sessionStore.delete(id);
  const usedIds = new Set(sessions.flatMap((session) => session.assetIds));
  for (const id of await awaitRequest(assetStore.getAllKeys())) {
    if (!usedIds.has(`${id}`)) assetStore.delete(id);
  }
  if (!sessions[0]) return;
  const { work, past, future, unit, tool, assetIds } = sessions[0];
  for (const id of assetIds) assets.set(id, await awaitRequest(assetStore.get(id)));
  setState({ work, past, future, unit, tool });
}

/**
 * @param {IDBDatabase} database
 * @param {string} id
 */
function saveSession(database, id) {
  const { work, past, future, unit, tool } = getState();
  const pictures = [work, ...past, ...future].flatMap(({ picture }) => picture ?? []);
  const assetIds = [...new Set(pictures.flatMap(({ fileId, previewId }) => [fileId, previewId]))];
  for (const assetId of assets.keys()) if (!assetIds.includes(assetId)) assets.delete(assetId);
  const transaction = database.transaction(["sessions", "assets"], "readwrite");
  const assetStore = transaction.objectStore("assets");
  for (const assetId of assetIds) {
    const request = assetStore.count(assetId);
    const content = assets.get(assetId);
    request.onsuccess = () => request.result || assetStore.put(content, assetId);
  }
  /** @param {Work} entry Its drawing is large, and is requested again when it is needed. */
  const omitDrawing = (entry) => ({ ...entry, drawing: null });
  const history = { past: past.map(omitDrawing), future: future.map(omitDrawing) };
  const session = { id, time: Date.now(), work, ...history, unit, tool, assetIds };
  transaction.objectStore("sessions").put(session);
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
}

/** @param {unknown} error */
function reportFailure(error) {
  setState({ error: `the work cannot be saved in this browser, so a reload loses it: ${error}` });
}

/** Restore the saved state, and then save every change. One write at a time is in progress. */
export async function startPersistence() {
  let hasUnsavedChanges = false;
  let isSaving = false;
  try {
    const sessionId = sessionStorage.getItem("treediff") ?? createId();
    sessionStorage.setItem("treediff", sessionId);
    const database = await openDatabase();
    await restoreSession(database, sessionId);
    const saveChanges = async () => {
      hasUnsavedChanges = true;
      if (isSaving) return;
      isSaving = true;
      document.body.dataset.saved = "false";
      while (hasUnsavedChanges) {
        hasUnsavedChanges = false;
        await saveSession(database, sessionId).catch(reportFailure);
      }
      isSaving = false;
      document.body.dataset.saved = "true";
    };
    watchState(({ work, unit, tool }) => [work, unit, tool], saveChanges);
  } catch (error) {
    reportFailure(error);
  }
  addEventListener("beforeunload", (event) => isSaving && event.preventDefault());
}
