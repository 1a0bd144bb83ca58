// The parameters of the selected shape, and of the patterns and the layer that contain it.

import { createElement, getButton, getHtmlElement, getSelect } from "./dom.js";
import { applyEdit, deleteSelection } from "./editing.js";
import { getWork, setState, watchState } from "./store.js";
import { formatNumber, getDisplayUnit } from "./units.js";

/** @import { Drawing, Parameter, Setup, State } from "./types.js" */

/** @type {Record<string, string>} */
const MINIMUM_BY_KIND = { length: "0", count: "1", "vertex count": "3" };

/** @type {Map<string, HTMLInputElement | HTMLSelectElement>} By the field's change key. */
const controls = new Map();
let layoutKey = "";

/** @type {(shape: number, parameter: Parameter) => string} */
const getChangeKey = (shape, { key }) => `set ${shape} ${key}`;

/** @param {Parameter} parameter */
function getUnit({ kind }) {
  const isLength = kind === "length" || kind === "coordinate";
  if (isLength) return getDisplayUnit(getWork().drawing?.unit ?? "px");
  return { name: kind === "angle" ? "°" : "", size: 1 };
}

/** @param {Parameter} parameter */
function createControl({ kind, choices }) {
  if (choices) return createElement("select", {}, ...choices.map((name) => new Option(name)));
  if (kind === "color") return createElement("input", { type: "color" });
  const [min, step] = [MINIMUM_BY_KIND[kind] ?? "", kind.endsWith("count") ? "1" : "any"];
  return createElement("input", { type: "number", required: true, min, step });
}

/**
 * @param {number} shape
 * @param {Parameter} parameter
 */
function createField(shape, parameter) {
  const [control, unit] = [createControl(parameter), getUnit(parameter)];
  const changeKey = getChangeKey(shape, parameter);
  const sendValue = () => {
    const isNumber = control.type === "number" && control.value !== "";
    const value = isNumber ? Number(control.value) * unit.size : control.value;
    applyEdit({ operation: "set", shape, key: parameter.key, value }, { changeKey });
  };
  // A value that is invalid while it is being typed is sent, for its error, only once it is final.
  control.addEventListener("input", () => control.validity.valid && sendValue());
  control.addEventListener("change", () => control.validity.valid || sendValue());
  controls.set(changeKey, control);
  const name = parameter.key
    .replace(/^\w+\.(\d+)\.(\w+)/, (_, index, field) => `${field} #${Number(index) + 1}`)
    .replace("_", " ");
  const caption = createElement("span", {}, name, " ", createElement("small", {}, unit.name));
  return createElement("label", {}, caption, control);
}

/**
 * The selected shape and those of its ancestors that have parameters, innermost first.
 * @param {Drawing | null} drawing
 * @param {number | null} selection
 */
function listGroups(drawing, selection) {
  const groups = [];
  for (let index = selection; index !== null && drawing?.shapes[index]; ) {
    const { name, parameters, parent } = drawing.shapes[index];
    if (parameters.length) groups.push({ index, name, parameters });
    index = parent;
  }
  return groups;
}

/** @param {State} state */
function renderParameters({ work: { drawing }, selection, unit, changeKey }) {
  const groups = listGroups(drawing, selection);
  const keys = groups.map(({ index, name, parameters }) => [
    name,
    parameters.map((parameter) => getChangeKey(index, parameter)),
  ]);
  // Fields are rebuilt only when they differ, so that the one being edited keeps the focus.
  const newLayoutKey = [unit, drawing?.unit, keys].join();
  if (newLayoutKey !== layoutKey) {
    layoutKey = newLayoutKey;
    controls.clear();
    const fieldsets = groups.map(({ index, name, parameters }) => {
      const isLayer = parameters.length === 1 && parameters[0].kind === "color";
      const legend = createElement("legend", {}, isLayer ? "Fill" : name);
      return createElement("fieldset", {}, legend, ...parameters.map((p) => createField(index, p)));
    });
    getHtmlElement("parameters").replaceChildren(...fieldsets);
  }
  for (const { index, parameters } of groups) {
    for (const parameter of parameters) {
      const [key, { value }] = [getChangeKey(index, parameter), parameter];
      const control = controls.get(key);
      if (!control || (key === changeKey && control === document.activeElement)) continue;
      const { size } = getUnit(parameter);
      control.value = typeof value === "number" ? formatNumber(value / size, 4) : value;
    }
  }
}

/** @param {State} state */
function renderShapeList({ work: { drawing } }) {
  /** @type {number[]} */
  const depths = [];
  const options = (drawing?.shapes ?? []).map(({ name, parent }, index) => {
    depths.push(parent === null ? 0 : depths[parent] + 1);
    return new Option("\u2003".repeat(depths[index]) + name, `${index}`);
  });
  getSelect("shape").replaceChildren(new Option("None selected", ""), ...options);
}

/** @param {Setup} setup */
export function mountInspector(setup) {
  const list = getSelect("shape");
  watchState(
    ({ work }) => [work.drawing?.shapes.map(({ name, parent }) => name + parent).join()],
    renderShapeList,
  );
  watchState(({ work, selection, unit }) => [work.drawing, selection, unit], renderParameters);
  watchState(
    ({ work, selection }) => [work.drawing, selection],
    ({ work: { drawing }, selection }) => {
      const isDesign = (drawing?.dsl ?? "design") === "design";
      list.value = `${selection ?? ""}`;
      list.disabled = !drawing;
      getButton("delete").disabled = selection === null || !isDesign;
      getHtmlElement("shape-hint").hidden = selection !== null || !isDesign;
      getHtmlElement("convert-hint").hidden = isDesign;
    },
  );
  list.onchange = () => setState({ selection: list.value ? Number(list.value) : null });
  getButton("delete").onclick = deleteSelection;
  getButton("convert").hidden = !setup.languages.includes("design");
  getButton("convert").onclick = () => applyEdit({ operation: "convert" });
}
