// The instruction box: edits and questions in words, and the steps that they became.

import { createElement, getButton, getElement, getHtmlElement, getInput, toSvgUrl } from "./dom.js";
import { runInstruction } from "./editing.js";
import { watchState } from "./store.js";

/** @import { Setup, State, Step } from "./types.js" */

const QUESTION = /\?\s*$|^\s*(how|what|which|where|is|are|does|do)\b/i;

/** @param {Step} step */
function createStepItem({ step, output, summary }) {
  // The parsed summary is inert, and only its figures are shown, as images.
  const figures = new DOMParser().parseFromString(summary, "text/html").querySelectorAll("svg");
  const images = [...figures].map((svg) => new XMLSerializer().serializeToString(svg));
  const text = createElement("div", {}, createElement("code", {}, step), output);
  const thumbnails = images.map((svg) => createElement("img", { src: toSvgUrl(svg), alt: "" }));
  return createElement("li", {}, text, ...thumbnails);
}

/** @param {State} state */
function renderTranscript({ work: { transcript } }) {
  getHtmlElement("answer").textContent = transcript?.answer ?? "";
  getHtmlElement("steps").replaceChildren(...(transcript?.steps ?? []).map(createStepItem));
}

/** @param {Setup} setup */
export function mountInstructions({ instruction_error: installationError }) {
  const input = getInput("instruction");
  getHtmlElement("instruction-hint").textContent = installationError;
  input.disabled = installationError !== null;
  watchState(({ work }) => [work.transcript], renderTranscript);
  watchState(
    ({ work }) => [work.drawing],
    ({ work }) => {
      for (const id of ["edit", "ask"]) getButton(id).disabled = input.disabled || !work.drawing;
    },
  );
  // Enter would always submit with the first button.
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    getButton(QUESTION.test(input.value) ? "ask" : "edit").click();
  };
  getElement("instruction-form", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    runInstruction(event.submitter?.id ?? "edit", input.value);
  };
}
