// What each tool does with a press, a move and a release, whether of a pointer or of the keyboard.

import { getSvgElement } from "./dom.js";
import { applyEdit } from "./editing.js";
import { addStroke } from "./fitting.js";
import { createId } from "./persistence.js";
import { findShapeAt, formatPoints, isInSubtree } from "./stage.js";
import { getState, getWork, setState } from "./store.js";
import { getStageHeight, STAGE_WIDTH } from "./viewport.js";

/** @import { Pair } from "./types.js" */

/**
 * @typedef {object} Gesture Its points are in page widths.
 * @property {(point: Pair) => void} move
 * @property {(hasMoved: boolean) => void} finish
 * @property {() => void} [cancel]
 */

/** @param {Pair} point */
function selectShapeAt(point) {
  setState({ selection: findShapeAt(point)?.shape ?? null });
}

/**
 * @param {Pair} point
 * @returns {Pair} The nearest point of the page, with 5 decimals.
 */
export function clampToPage([x, y]) {
  /** @type {(value: number, maximum: number) => number} */
  const clamp = (value, maximum) => Number(Math.min(Math.max(value, 0), maximum).toFixed(5));
  return [clamp(x, 1), clamp(y, getStageHeight() / STAGE_WIDTH)];
}

/**
 * @param {Pair} start
 * @returns {Gesture}
 */
function startStroke(start) {
  const points = [clampToPage(start)];
  /** @param {Pair[]} visiblePoints */
  const showPoints = (visiblePoints) =>
    getSvgElement("live-stroke").setAttribute("points", formatPoints(visiblePoints));
  return {
    move(point) {
      points.push(clampToPage(point));
      showPoints(points);
    },
    finish(hasMoved) {
      showPoints([]);
      if (hasMoved) addStroke(points);
      else selectShapeAt(start);
    },
    cancel: () => showPoints([]),
  };
}

/**
 * @param {Pair} start
 * @returns {Gesture | null} Null if there is no shape to drag.
 */
function startDrag(start) {
  const { drawing } = getWork();
  const hit = findShapeAt(start);
  if (!hit || drawing?.dsl !== "design") return null;
  // Dragging a member of the selected group, such as a hole of a ring, moves the whole group.
  const { selection } = getState();
  const isGroup = selection !== hit.shape && isInSubtree(hit.shape, selection);
  const target = isGroup ? { shape: selection } : hit;
  if (!isGroup) setState({ selection: hit.shape });
  const options = { changeKey: createId(), text: drawing.program };
  return {
    move(point) {
      const [dx, dy] = point.map((value, axis) => (value - start[axis]) * drawing.page[0]);
      applyEdit({ operation: "move", ...target, dx, dy }, options);
    },
    finish: (hasMoved) => hasMoved || selectShapeAt(start),
  };
}

/** @param {Pair} point */
function addMeasuredPoint(point) {
  const { measuredPoints } = getState();
  setState({ measuredPoints: measuredPoints.length === 1 ? [...measuredPoints, point] : [point] });
}

/**
 * The current tool's gesture at `point`. Null means that dragging pans.
 * @param {Pair} point
 */
export function startGesture(point) {
  const { tool } = getState();
  if (tool === "draw") return startStroke(point);
  return tool === "select" ? startDrag(point) : null;
}

/**
 * A press and release without a gesture or a movement.
 * @param {Pair} point
 */
export function tapStage(point) {
  if (getState().tool === "measure") addMeasuredPoint(point);
  else selectShapeAt(point);
}
