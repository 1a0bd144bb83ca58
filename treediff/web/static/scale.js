// The scale: a resolution, a sheet of paper, or the distance between two points.

import { bindRadioGroup, getElement, getHtmlElement, getInput, getSelect } from "./dom.js";
import { applyEdit } from "./editing.js";
import { fitAfresh } from "./fitting.js";
import { getPageSize, getState, getWork, setState, watchState } from "./store.js";
import { formatLength, formatNumber, getDisplayUnit, MM_PER_INCH } from "./units.js";

/** @import { Setup, State } from "./types.js" */

/** The page's width in the pixels of the file that was opened. */
const getPixelWidth = () => getPageSize(getWork())[0] * (getWork().picture?.reduction ?? 1);

/**
 * Rescale the program, which keeps its edits, and give later fits the same resolution.
 * @param {number} pageWidth In millimeters.
 */
function setPageWidth(pageWidth) {
  const work = getWork();
  const dpi = Number(((getPixelWidth() * MM_PER_INCH) / pageWidth).toPrecision(6));
  // A sheet and a resolution exclude each other, so a sheet's own scale returns at the next fit.
  const changes = { dpi: work.sheet ? null : dpi, foundDpi: dpi, report: work.report };
  if (changes.report) changes.report = { ...changes.report, report: "rescaled" };
  applyEdit({ operation: "rescale", page_width: pageWidth }, { changes });
}

/** @param {SubmitEvent} event */
function applyDistance(event) {
  event.preventDefault();
  const [start, end] = getState().measuredPoints;
  const fraction = Math.hypot(end[0] - start[0], end[1] - start[1]);
  if (!fraction) return setState({ error: "the two points must differ" });
  setPageWidth((getInput("distance").valueAsNumber * getDisplayUnit("mm").size) / fraction);
  setState({ measuredPoints: [], tool: "select" });
  getHtmlElement("board").focus();
}

function applyDpi() {
  const input = getInput("dpi");
  if (input.value === "" && getWork().picture) return fitAfresh({ dpi: null });
  if (input.valueAsNumber > 0) {
    return setPageWidth((getPixelWidth() * MM_PER_INCH) / input.valueAsNumber);
  }
  setState({ error: `dpi must be greater than 0, got ${input.value || "nothing"}` });
}

/** @param {State} state */
function renderScale({ work: { drawing, picture, foundDpi, sheet, dsl }, activity }) {
  const isScalable = drawing !== null && dsl === "design";
  const box = drawing?.box;
  const lengths = box
    ? [box.width, box.height].map((side) => formatLength(side, drawing.unit))
    : [];
  getHtmlElement("size").textContent = lengths.join(" × ").replace(/ \w+ ×/, " ×") || "–";
  getHtmlElement("scale-hint").hidden = !(isScalable && drawing.unit === "px");
  getInput("measure-tool").disabled = !isScalable;
  getInput("dpi").disabled = !isScalable || !picture || sheet !== null;
  getSelect("sheet").disabled = !isScalable || !picture;
  if (activity) return;
  getInput("dpi").value = foundDpi && picture ? formatNumber(foundDpi, 1) : "";
  getSelect("sheet").value = sheet ?? "";
}

/** @param {State} state */
function renderDistanceForm({ tool, measuredPoints, unit, work: { drawing } }) {
  const [start, end] = measuredPoints;
  getHtmlElement("measure-hint").hidden = tool !== "measure" || Boolean(end);
  getHtmlElement("distance-form").hidden = tool !== "measure" || !end;
  getHtmlElement("distance-unit").textContent = unit;
  if (!end) return;
  const length = Math.hypot(end[0] - start[0], end[1] - start[1]) * (drawing?.page[0] ?? 0);
  const isKnown = drawing?.unit === "mm";
  getInput("distance").value = isKnown ? formatNumber(length / getDisplayUnit("mm").size, 2) : "";
  // The focus moves after the click that set the point, which would otherwise take it back.
  setTimeout(() => {
    getInput("distance").focus();
    getInput("distance").select();
  });
}

/** @param {Setup} setup */
export function mountScale(setup) {
  const sheets = getSelect("sheet");
  sheets.append(
    ...setup.sheets.map((name) => new Option(name[0].toUpperCase() + name.slice(1), name)),
  );
  sheets.onchange = () => fitAfresh({ sheet: sheets.value || null, dpi: null, strokes: [] });
  getInput("dpi").onchange = applyDpi;
  getElement("distance-form", HTMLFormElement).onsubmit = applyDistance;
  const checkUnit = bindRadioGroup("unit", (unit) =>
    setState({ unit: unit === "in" ? unit : "mm" }),
  );
  watchState(
    ({ unit }) => [unit],
    ({ unit }) => checkUnit(unit),
  );
  watchState(({ work, unit, activity }) => [work, unit, activity], renderScale);
  watchState(({ tool, measuredPoints, unit }) => [tool, measuredPoints, unit], renderDistanceForm);
}
