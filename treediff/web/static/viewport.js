// Zooming and panning. Stage coordinates are such that the page is STAGE_WIDTH wide.

import { getButton, getElement, getHtmlElement, getSvgElement } from "./dom.js";
import { getPageSize, getWork, watchState } from "./store.js";

/** @import { Pair } from "./types.js" */

export const STAGE_WIDTH = 1000;
export const ZOOM_STEP = 1.5;
const [MIN_ZOOM, MAX_ZOOM] = [0.25, 200];
const MARGIN = 14; // px on screen, around the fitted page

export const stage = getElement("stage", SVGSVGElement);
let zoom = 1; // relative to the fitted page
/** @type {Pair} The stage coordinates of the stage's center, relative to the page's center. */
let center = [0, 0];

export function getStageHeight() {
  const [width, height] = getPageSize(getWork());
  return (STAGE_WIDTH * height) / width;
}

/** Screen pixels per stage unit. */
export function getScreenScale() {
  const { width, height } = stage.getBoundingClientRect();
  const [freeWidth, freeHeight] = [width, height].map((side) => Math.max(side - 2 * MARGIN, 1));
  return zoom * Math.min(freeWidth / STAGE_WIDTH, freeHeight / getStageHeight());
}

function renderViewport() {
  const { width, height } = stage.getBoundingClientRect();
  const scale = getScreenScale();
  const x = width / 2 - (STAGE_WIDTH / 2 + center[0]) * scale;
  const y = height / 2 - (getStageHeight() / 2 + center[1]) * scale;
  getSvgElement("viewport").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  stage.style.setProperty("--pixel", `${1 / scale}px`);
  getHtmlElement("zoom-fit").textContent = zoom === 1 ? "Fit" : `${Math.round(100 * zoom)}%`;
}

/**
 * @param {Pair} clientPoint
 * @returns {Pair} In page widths.
 */
export function toPagePoint([clientX, clientY]) {
  const { x, y, width, height } = stage.getBoundingClientRect();
  const scale = getScreenScale();
  return [
    ((clientX - x - width / 2) / scale + center[0]) / STAGE_WIDTH + 0.5,
    ((clientY - y - height / 2) / scale + center[1] + getStageHeight() / 2) / STAGE_WIDTH,
  ];
}

/**
 * Move the page by (dx, dy) screen pixels.
 * @param {number} dx
 * @param {number} dy
 */
export function panBy(dx, dy) {
  const scale = getScreenScale();
  center = [center[0] - dx / scale, center[1] - dy / scale];
  renderViewport();
}

/**
 * @param {number} factor
 * @param {Pair} [clientPoint] The point that stays fixed; by default the stage's center.
 */
export function zoomBy(factor, clientPoint) {
  const before = clientPoint && toPagePoint(clientPoint);
  zoom = Math.min(Math.max(zoom * factor, MIN_ZOOM), MAX_ZOOM);
  if (before && clientPoint) {
    const after = toPagePoint(clientPoint);
    center[0] += (before[0] - after[0]) * STAGE_WIDTH;
    center[1] += (before[1] - after[1]) * STAGE_WIDTH;
  }
  renderViewport();
}

export function fitViewport() {
  [zoom, center] = [1, [0, 0]];
  renderViewport();
}

export function mountViewport() {
  new ResizeObserver(renderViewport).observe(getHtmlElement("board"));
  watchState(({ work }) => [work.picture?.previewId, getStageHeight()], fitViewport);
  getButton("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
  getButton("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
  getButton("zoom-fit").onclick = fitViewport;
  /** @param {WheelEvent} event A touchpad's pinch arrives with ctrlKey and small deltas. */
  const zoomByWheel = (event) => {
    event.preventDefault();
    const delta = event.deltaY * (event.ctrlKey || event.deltaMode ? 10 : 1);
    zoomBy(Math.exp(-Math.max(Math.min(delta, 200), -200) / 500), [event.clientX, event.clientY]);
  };
  stage.addEventListener("wheel", zoomByWheel, { passive: false });
}
