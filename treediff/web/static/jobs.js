// Ordering the requests that change the work, so that a stale reply never overwrites a newer one.

import { setState } from "./store.js";

/** @typedef {(signal: AbortSignal) => Promise<void>} Job */

let longJob = new AbortController();
let queuedJobs = new AbortController();
let queueTail = Promise.resolve();
/** @type {{key: string | null, job: Job} | null} The last queued job, until it starts. */
let waitingEntry = null;

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
async function runJob(job, signal) {
  try {
    signal.throwIfAborted();
    await job(signal);
  } catch (error) {
    if (!signal.aborted) showError(error);
  }
}

/** @param {unknown} error */
export function showError(error) {
  setState({ error: error instanceof Error ? error.message : `${error}` });
}

export function stopLongJob() {
  longJob.abort();
  setState({ activity: null });
}

export function cancelJobs() {
  stopLongJob();
  queuedJobs.abort();
  queuedJobs = new AbortController();
  waitingEntry = null;
}

export const waitForQueue = () => queueTail;

/**
 * Run a search or an instruction after the queued edits. It replaces the previous long job.
 * @param {string} activity
 * @param {Job} job
 */
export async function startLongJob(activity, job) {
  longJob.abort();
  longJob = new AbortController();
  const { signal } = longJob;
  setState({ activity, error: "" });
  await queueTail;
  await runJob(job, signal);
  if (!signal.aborted) setState({ activity: null });
}

/**
 * Stop the long job, and run `job` after the queued ones. It replaces a waiting job with `key`.
 * @param {string | null} key
 * @param {Job} job
 */
export function enqueueJob(key, job) {
  stopLongJob();
  if (key !== null && waitingEntry?.key === key) {
    waitingEntry.job = job;
    return;
  }
  const entry = { key, job };
  const { signal } = queuedJobs;
  waitingEntry = entry;
  queueTail = queueTail.then(() => {
    if (waitingEntry === entry) waitingEntry = null;
    return runJob(entry.job, signal);
  });
}
