// Lengths as the user sees them. A program's millimeters may be shown as inches; pixels never are.

import { getState } from "./store.js";

export const MM_PER_INCH = 25.4;

/** @param {"mm" | "px"} programUnit */
export function getDisplayUnit(programUnit) {
  const name = programUnit === "px" ? "px" : getState().unit;
  return { name, size: name === "in" ? MM_PER_INCH : 1 };
}

/**
 * @param {number} value
 * @param {number} decimals
 */
export const formatNumber = (value, decimals) => `${Number(value.toFixed(decimals))}`;

/**
 * @param {number} length
 * @param {"mm" | "px"} programUnit
 */
export function formatLength(length, programUnit) {
  const { name, size } = getDisplayUnit(programUnit);
  return `${formatNumber(length / size, { px: 0, mm: 2, in: 3 }[name] ?? 0)} ${name}`;
}
