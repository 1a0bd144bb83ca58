// The toolbar, the status line and the error message.

import { bindRadioGroup, getButton, getHtmlElement, getInput, getSelect } from "./dom.js";
import { clearWork, setLanguage, stepHistory } from "./editing.js";
import { fitAfresh, refitProgram } from "./fitting.js";
import { stopLongJob } from "./jobs.js";
import { hasSource, setState, watchState } from "./store.js";

/** @import { Setup, State } from "./types.js" */

/** @param {State} state The status is derived from the state, so it cannot become stale. */
function getVerdict({ work: { text, drawing, report, isPending, dsl }, activity, error }) {
  if (activity) return activity;
  if (isPending) return "not fitted";
  if (!text.trim()) return "no program";
  if (drawing?.program !== text || drawing.dsl !== dsl) return error ? "invalid" : "editing";
  return report?.verdict ?? "edited";
}

/** @param {State} state */
function renderStatus(state) {
  const { work, past, future, activity } = state;
  const [verdict, count] = [getVerdict(state), work.drawing?.primitives];
  const countText = count === undefined ? "" : `${count} primitive${count === 1 ? "" : "s"}`;
  const details = work.report?.report.replace(`: ${work.report.verdict},`, ":") ?? countText;
  getHtmlElement("verdict").textContent = verdict;
  getHtmlElement("details").textContent = [work.name, details].filter(Boolean).join(" · ");
  getHtmlElement("status").dataset.verdict = verdict;
  // Screen readers then announce the final answer, and not each intermediate one.
  getHtmlElement("status").ariaBusy = `${activity !== null}`;
  getButton("stop").hidden = !activity;
  getButton("undo").disabled = !past.length;
  getButton("redo").disabled = !future.length;
  getButton("restart").disabled = !hasSource(work);
  getButton("refit").disabled = !hasSource(work) || !work.drawing;
  if (!activity) getSelect("language").value = work.dsl;
}

/** @param {Setup} setup */
export function mountControls({ languages, limits }) {
  const [picker, seconds] = [getSelect("language"), getInput("seconds")];
  picker.append(...languages.map((name) => new Option(name)));
  picker.onchange = () => setLanguage(picker.value);
  seconds.max = `${limits.seconds}`;
  seconds.valueAsNumber = Math.min(seconds.valueAsNumber, limits.seconds);
  getButton("undo").onclick = () => stepHistory(-1);
  getButton("redo").onclick = () => stepHistory(1);
  getButton("refit").onclick = refitProgram;
  getButton("restart").onclick = () => fitAfresh();
  getButton("stop").onclick = stopLongJob;
  getButton("clear").onclick = () => {
    clearWork();
    setState({ tool: "draw", measuredPoints: [] });
  };
  const checkTool = bindRadioGroup("tool", (tool) => setState({ tool, measuredPoints: [] }));
  const checkView = bindRadioGroup("view", (view) => setState({ view }));
  watchState(
    ({ tool, view }) => [tool, view],
    ({ tool, view }) => {
      checkTool(tool);
      checkView(view);
    },
  );
  watchState(({ work, activity, error }) => [work, activity, error], renderStatus);
}

export function mountErrorMessage() {
  getButton("dismiss").onclick = () => setState({ error: "" });
  watchState(
    ({ error }) => [error],
    ({ error }) => {
      getHtmlElement("error").textContent = error;
      getHtmlElement("toast").hidden = !error;
    },
  );
}
