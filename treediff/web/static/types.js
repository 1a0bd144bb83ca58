// The types that the modules share. The records from the server are built in web/views.py.

/** @typedef {[number, number]} Pair */
/** @typedef {Pair[]} Stroke Points whose x and y are both in page widths. */

/**
 * @typedef {object} Parameter
 * @property {string} key A dotted path of fields, such as "segments.2.x".
 * @property {string} kind "coordinate", "length", "angle", "count", "vertex count", "choice"
 *   or "color".
 * @property {number | string} value
 * @property {string[]} [choices]
 */

/**
 * @typedef {object} Shape A node of the program. Its index in `Drawing.shapes` identifies it.
 * @property {string} name
 * @property {Pair} span Its start and end in the program's text.
 * @property {number | null} parent
 * @property {boolean} primitive
 * @property {Parameter[]} parameters
 */

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/**
 * @typedef {object} Drawing A valid program.
 * @property {string} program
 * @property {string} dsl
 * @property {string} svg
 * @property {string} outlines An SVG with an element for each instance of each primitive.
 * @property {Shape[]} shapes
 * @property {Pair} page Its width and height in `unit`.
 * @property {"mm" | "px"} unit
 * @property {(Box & {angle: number}) | null} box Around the material, rotated about its corner.
 * @property {number} primitives
 * @property {boolean} coloured Whether the language has no solid exports.
 * @property {boolean} monochrome
 * @property {boolean} background
 * @property {string} [header]
 * @property {Pair} [size]
 * @property {[number, number, number]} [frame]
 */

/**
 * @typedef {object} Report How a program compares with its picture.
 * @property {string} verdict
 * @property {string} report
 * @property {(Box & {kind: string})[]} missing In the pixels of `size`.
 * @property {Pair} size
 */

/** @typedef {{dpi: number | null, reduction: number, preview?: string}} Measurement */
/** @typedef {Drawing & Report & Measurement} Answer */
/** @typedef {{step: string, output: string, summary: string}} Step */
/** @typedef {{instruction: string, steps: Step[], answer?: string}} Transcript */

/**
 * @typedef {object} Picture
 * @property {string} fileId The asset that holds the file as it was opened.
 * @property {string} previewId The asset that holds the data URL of the measured page.
 * @property {Pair} size In pixels, as it was measured.
 * @property {number} reduction The factor by which the server reduced it.
 * @property {string} input
 * @property {boolean} crop
 */

/**
 * @typedef {object} Work One entry of the undo history. It is never mutated.
 * @property {string} name
 * @property {Picture | null} picture
 * @property {Stroke[]} strokes
 * @property {string} dsl
 * @property {string} text The editor's content, which may be invalid.
 * @property {Drawing | null} drawing Of the last valid text.
 * @property {Pick<Drawing, "header" | "size" | "frame">} placement It outlives the text.
 * @property {{text: string, strokeCount: number} | null} baseline The program to which the
 *   strokes after the first `strokeCount` are added.
 * @property {boolean} isEdited Whether the program has changed since it was fitted.
 * @property {boolean} isPending Whether the program lacks the latest stroke.
 * @property {number | null} dpi As the user set it.
 * @property {number | null} foundDpi As the last fit used it.
 * @property {string | null} sheet
 * @property {Report | null} report
 * @property {Transcript | null} transcript
 */

/**
 * @typedef {object} Setup
 * @property {string} dsl
 * @property {string[]} languages
 * @property {string[]} sheets
 * @property {{megabytes: number, seconds: number}} limits
 * @property {{name: string, input: string, languages: string[]}[]} examples
 * @property {string | null} instruction_error
 */

/**
 * @typedef {object} State
 * @property {Work} work
 * @property {Work[]} past
 * @property {Work[]} future
 * @property {string | null} changeKey Consecutive changes with one key are one undo step.
 * @property {number | null} selection The index of a shape.
 * @property {number | null} hover The index of a shape.
 * @property {string} tool "draw", "select", "pan" or "measure".
 * @property {string} view "picture", "overlay" or "result".
 * @property {"mm" | "in"} unit
 * @property {Pair[]} measuredPoints Up to two, in page widths.
 * @property {string | null} activity What the server is doing, if it can be stopped.
 * @property {string} error
 */

export {};
