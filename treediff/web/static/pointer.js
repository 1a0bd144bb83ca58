// Mouse, pen and touch on the stage. One pointer uses the tool; two pinch and pan.

import { getHtmlElement } from "./dom.js";
import { startGesture, tapStage } from "./gestures.js";
import { findShapeAt } from "./stage.js";
import { getState, setState } from "./store.js";
import { panBy, stage, toPagePoint, zoomBy } from "./viewport.js";

/** @import { Gesture } from "./gestures.js" */
/** @import { Pair } from "./types.js" */

const MAX_TAP_DISTANCE = 3; // px on screen

/** @type {Map<number, Pair>} The client position of each pressed pointer. */
const positions = new Map();
/** @type {{origin: Pair, gesture: Gesture | null, hasMoved: boolean} | null} */
let press = null;

/**
 * @param {MouseEvent} event
 * @returns {Pair}
 */
const getPosition = ({ clientX, clientY }) => [clientX, clientY];
/** @type {(a: Pair, b: Pair) => number} */
const getDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function cancelPress() {
  press?.gesture?.cancel?.();
  press = null;
}

/** @param {PointerEvent} event */
function handlePointerDown(event) {
  if (event.button > 1) return;
  const origin = getPosition(event);
  stage.setPointerCapture(event.pointerId);
  positions.set(event.pointerId, origin);
  if (positions.size > 1) return cancelPress();
  const gesture = event.button === 0 ? startGesture(toPagePoint(origin)) : null;
  press = { origin, gesture, hasMoved: false };
}

/** @param {PointerEvent} event */
function handlePointerMove(event) {
  const [previous, current] = [positions.get(event.pointerId), getPosition(event)];
  if (!previous) {
    const hit = getState().tool === "select" ? findShapeAt(toPagePoint(current)) : null;
    return setState({ hover: hit?.shape ?? null });
  }
  positions.set(event.pointerId, current);
  const [dx, dy] = [current[0] - previous[0], current[1] - previous[1]];
  const other = [...positions].find(([id]) => id !== event.pointerId)?.[1];
  if (other) {
    panBy(dx / 2, dy / 2);
    const factor = getDistance(current, other) / Math.max(getDistance(previous, other), 1);
    return zoomBy(factor, [(current[0] + other[0]) / 2, (current[1] + other[1]) / 2]);
  }
  if (!press) return;
  press.hasMoved ||= getDistance(current, press.origin) > MAX_TAP_DISTANCE;
  if (!press.hasMoved) return;
  if (!press.gesture) return panBy(dx, dy);
  getHtmlElement("placeholder").hidden = true;
  const events = event.getCoalescedEvents?.() ?? [];
  for (const item of events.length ? events : [event]) {
    press.gesture.move(toPagePoint(getPosition(item)));
  }
}

/** @param {PointerEvent} event */
function handlePointerUp(event) {
  if (!positions.delete(event.pointerId) || !press) return;
  const { origin, gesture, hasMoved } = press;
  press = null;
  if (gesture) gesture.finish(hasMoved);
  else if (!hasMoved && event.type === "pointerup") tapStage(toPagePoint(origin));
}

export function mountPointer() {
  stage.addEventListener("pointerdown", handlePointerDown);
  stage.addEventListener("pointermove", handlePointerMove);
  stage.addEventListener("pointerup", handlePointerUp);
  stage.addEventListener("pointercancel", handlePointerUp);
  stage.addEventListener("pointerleave", () => setState({ hover: null }));
}
