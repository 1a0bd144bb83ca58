// Typed access to the page's elements. Users' text enters the page only through text nodes.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function getElement(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new TypeError(`#${id} is not an instance of ${type.name}`);
}

/** @param {string} id */
export const getHtmlElement = (id) => getElement(id, HTMLElement);
/** @param {string} id */
export const getButton = (id) => getElement(id, HTMLButtonElement);
/** @param {string} id */
export const getInput = (id) => getElement(id, HTMLInputElement);
/** @param {string} id */
export const getSelect = (id) => getElement(id, HTMLSelectElement);
/** @param {string} id */
export const getSvgElement = (id) => getElement(id, SVGGraphicsElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number>} attributes
 */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function createSvgElement(tag, attributes, ...children) {
  const element = setAttributes(document.createElementNS(SVG_NAMESPACE, tag), attributes);
  element.append(...children);
  return element;
}

/** @param {string} svg */
export const toSvgUrl = (svg) => `data:image/svg+xml,${encodeURIComponent(svg)}`;

/**
 * @param {string} name The name of a group of radio buttons.
 * @param {(value: string) => void} onChange
 * @returns {(value: string) => void} A function that checks the button with `value`.
 */
export function bindRadioGroup(name, onChange) {
  const radios = [...document.querySelectorAll("input")].filter((input) => input.name === name);
  for (const radio of radios) radio.addEventListener("change", () => onChange(radio.value));
  return (value) => {
    for (const radio of radios) radio.checked = radio.value === value;
  };
}
