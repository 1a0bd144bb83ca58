// What the stage shows: the picture, the strokes, the program, its dimensions and its faults.

import { createSvgElement, getHtmlElement, getSvgElement, setAttributes } from "./dom.js";
import { getAsset } from "./persistence.js";
import { getState, hasSource, watchState } from "./store.js";
import { formatLength } from "./units.js";
import { getScreenScale, getStageHeight, STAGE_WIDTH, stage } from "./viewport.js";

/** @import { Drawing, Pair, State } from "./types.js" */

const HIT_DISTANCE = 6; // px on screen
/** @type {Record<string, string>} */
const LABEL_BY_FAULT = { edge: "edge off", extra: "extra shape" };

/** @param {Pair[]} points In page widths. */
export const formatPoints = (points) =>
  points.map(([x, y]) => `${x * STAGE_WIDTH},${y * STAGE_WIDTH}`).join(" ");

const listOutlines = () =>
  [...getSvgElement("outlines").querySelectorAll("[data-node]")].filter(
    (element) => element instanceof SVGGeometryElement,
  );

/**
 * The smallest primitive at a point, and the index of that instance of it.
 * @param {Pair} point In page widths.
 */
export function findShapeAt([x, y]) {
  const viewport = getSvgElement("viewport").getScreenCTM();
  const point = new DOMPoint(x * STAGE_WIDTH, y * STAGE_WIDTH).matrixTransform(viewport ?? {});
  const outlines = listOutlines();
  /** @type {Pair[]} */
  const offsets = [
    [0, 0],
    [1, 0],
    [-1, 0],
    [0, 1],
    [0, -1],
  ];
  const hits = outlines.flatMap((element) => {
    const matrix = element.getScreenCTM()?.inverse();
    const isHit = offsets.some(([dx, dy]) => {
      const probe = new DOMPoint(point.x + dx * HIT_DISTANCE, point.y + dy * HIT_DISTANCE);
      return element.isPointInFill(probe.matrixTransform(matrix));
    });
    const { width, height } = element.getBBox();
    return isHit ? [{ element, area: width * height }] : [];
  });
  const element = hits.reverse().sort((a, b) => a.area - b.area)[0]?.element;
  if (!element) return null;
  const instances = outlines.filter((other) => other.dataset.node === element.dataset.node);
  return { shape: Number(element.dataset.node), instance: instances.indexOf(element) };
}

/**
 * Whether shape `index` is `ancestor` or lies under it.
 * @param {number} index
 * @param {number | null} ancestor
 */
export function isInSubtree(index, ancestor) {
  const shapes = getState().work.drawing?.shapes ?? [];
  const [inner, outer] = [shapes[index]?.span, shapes[ancestor ?? -1]?.span];
  return Boolean(inner && outer && outer[0] <= inner[0] && inner[1] <= outer[1]);
}

/** @param {State} state */
function renderPage({ work }) {
  const size = { width: STAGE_WIDTH, height: getStageHeight() };
  setAttributes(getSvgElement("paper"), size);
  const preview = getAsset(work.picture?.previewId ?? "");
  const attributes = { ...size, href: `${preview}`, preserveAspectRatio: "none" };
  const images = preview ? [createSvgElement("image", attributes)] : [];
  getSvgElement("picture").replaceChildren(...images);
}

/** @param {State} state */
function renderDrawing({ work: { drawing } }) {
  for (const id of /** @type {const} */ (["svg", "outlines"])) {
    const group = getSvgElement(id === "svg" ? "overlay" : id);
    group.replaceChildren();
    if (!drawing) continue;
    const root = new DOMParser().parseFromString(drawing[id], "image/svg+xml").documentElement;
    const height = (STAGE_WIDTH * drawing.page[1]) / drawing.page[0];
    group.append(setAttributes(root, { width: STAGE_WIDTH, height }));
  }
  if (drawing?.background) stage.querySelector("#overlay svg > rect")?.classList.add("background");
  stage.classList.toggle("monochrome", Boolean(drawing?.monochrome));
}

/** @param {State} state */
function renderHighlights({ selection, hover }) {
  for (const element of listOutlines()) {
    const index = Number(element.dataset.node);
    element.classList.toggle("selected", isInSubtree(index, selection));
    element.classList.toggle("hovered", isInSubtree(index, hover));
  }
}

/** @param {Drawing | null} drawing */
function createDimensions(drawing) {
  if (!drawing?.box || drawing.unit === "px") return [];
  const { box, page, unit } = drawing;
  const scale = STAGE_WIDTH / page[0];
  const offset = 10 / getScreenScale();
  const origin = `translate(${box.x * scale} ${box.y * scale}) rotate(${box.angle})`;
  return [box.width, box.height].map((length, axis) => {
    const span = length * scale;
    const transform = origin + (axis ? ` translate(0 ${span}) rotate(-90)` : "");
    const d = `M0 ${-0.4 * offset}V${-1.6 * offset}M0 ${-offset}H${span}m0 ${-0.6 * offset}v${1.2 * offset}`;
    const label = { x: span / 2, y: -offset, dy: "-0.4em" };
    const text = createSvgElement("text", label, formatLength(length, unit));
    return createSvgElement("g", { transform }, createSvgElement("path", { d }), text);
  });
}

/** @param {State} state */
function renderFaults({ work: { report } }) {
  const scale = STAGE_WIDTH / (report?.size[0] ?? 1);
  const marks = (report?.missing ?? []).map(({ kind, ...box }) => {
    const [x, y] = [box.x * scale - 4, box.y * scale - 4];
    const [width, height] = [box.width * scale + 8, box.height * scale + 8];
    const label = { x: x + width / 2, y, dy: "-0.4em" };
    const text = createSvgElement("text", label, LABEL_BY_FAULT[kind] ?? `${kind} missing`);
    return createSvgElement("g", {}, createSvgElement("rect", { x, y, width, height }), text);
  });
  getSvgElement("faults").replaceChildren(...marks);
}

export function mountStage() {
  watchState(({ work }) => [work.picture?.previewId, getStageHeight()], renderPage);
  watchState(({ work }) => [work.drawing], renderDrawing);
  watchState(({ work, selection, hover }) => [work.drawing, selection, hover], renderHighlights);
  watchState(({ work }) => [work.report], renderFaults);
  watchState(
    ({ work, unit }) => [work.drawing, unit],
    ({ work }) => getSvgElement("dimensions").replaceChildren(...createDimensions(work.drawing)),
  );
  watchState(
    ({ work }) => [work.strokes],
    ({ work }) => {
      const lines = work.strokes.map((stroke) => ({ points: formatPoints(stroke) }));
      getSvgElement("strokes").replaceChildren(
        ...lines.map((l) => createSvgElement("polyline", l)),
      );
    },
  );
  watchState(
    ({ measuredPoints }) => [measuredPoints],
    ({ measuredPoints }) => {
      const dots = measuredPoints.map((point) => ({ points: formatPoints([point, point]) }));
      getSvgElement("ruler").replaceChildren(
        createSvgElement("polyline", { points: formatPoints(measuredPoints) }),
        ...dots.map((dot) => createSvgElement("polyline", { ...dot, class: "endpoint" })),
      );
    },
  );
  watchState(
    ({ work, tool, view, activity }) => [work, tool, view, activity],
    ({ work, tool, view, activity }) => {
      Object.assign(stage.dataset, { tool, view: hasSource(work) ? view : "result" });
      getHtmlElement("placeholder").hidden = Boolean(hasSource(work) || work.drawing || activity);
    },
  );
}
