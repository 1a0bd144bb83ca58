// Opening pictures, examples and saved results, and downloading files.

import * as api from "./api.js";
import { createElement, getButton, getHtmlElement, getInput } from "./dom.js";
import { openPicture } from "./fitting.js";
import { showError, startLongJob, waitForQueue } from "./jobs.js";
import { adoptDrawing, commitWork, EMPTY_WORK, getWork, setState, watchState } from "./store.js";
import { formatNumber, getDisplayUnit } from "./units.js";

/** @import { Setup } from "./types.js" */

const SAVED_RESULT = /\.(json|svg|txt)$/i;
const SOLID_EXTENSIONS = ["dxf", "stl", "scad"];

let thickness = 3; // mm

/** @param {File} file */
function openSavedResult(file) {
  startLongJob("opening", async (signal) => {
    const drawing = await api.loadProgram(file).catch((error) => {
      throw new Error(`${file.name}: ${error.message}`);
    });
    signal.throwIfAborted();
    commitWork({ ...EMPTY_WORK, ...adoptDrawing(drawing, {}), name: file.name, isEdited: true });
    setState({ tool: "select" });
  });
}

/**
 * @param {File} file
 * @param {Setup} setup
 */
function openFile(file, { limits: { megabytes } }) {
  // A browser that is refused while it is still sending may not show the server's reason.
  if (file.size > megabytes * 1e6) {
    showError(`${file.name}: it is over the limit of ${megabytes} MB`);
  } else if (SAVED_RESULT.test(file.name)) {
    openSavedResult(file);
  } else {
    openPicture(file.name, async () => file, { input: "auto", crop: true });
  }
}

/** @param {string} extension */
async function downloadFile(extension) {
  await waitForQueue();
  const work = getWork();
  const isExtruded = extension === "stl" || extension === "scad";
  if (isExtruded && !(thickness > 0)) throw new Error("thickness must be a number greater than 0");
  const options = Object.fromEntries(isExtruded ? [["thickness", `${thickness}`]] : []);
  const href = URL.createObjectURL(await api.exportProgram(work, extension, options));
  const download = `${work.name.replace(/\.\w+$/, "") || "drawing"}.${extension}`;
  createElement("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function mountDownloads() {
  const buttons = [...getHtmlElement("downloads").querySelectorAll("button")];
  const input = getInput("thickness");
  for (const button of buttons) button.onclick = () => downloadFile(button.value).catch(showError);
  input.oninput = () => {
    thickness = input.valueAsNumber * getDisplayUnit("mm").size;
  };
  watchState(
    ({ unit }) => [unit],
    ({ unit }) => {
      input.value = formatNumber(thickness / getDisplayUnit("mm").size, 4);
      getHtmlElement("thickness-unit").textContent = unit;
    },
  );
  watchState(
    ({ work }) => [work.drawing],
    ({ work: { drawing } }) => {
      for (const button of buttons) {
        button.disabled = !drawing || (drawing.coloured && SOLID_EXTENSIONS.includes(button.value));
      }
    },
  );
}

/** @param {Setup["examples"][number]} example */
function createExampleButton({ name, input }) {
  const onclick = () => openPicture(name, () => api.fetchExample(name), { input, crop: false });
  const image = createElement("img", { src: `api/examples/${name}`, alt: "" });
  return createElement("button", { onclick }, image, name);
}

/** @param {Setup} setup */
export function mountFiles(setup) {
  const input = getInput("file");
  /** @type {(event: Event, files?: FileList | null) => void} */
  const acceptFiles = (event, files) => {
    if (!files?.length) return;
    event.preventDefault();
    openFile(files[0], setup);
  };
  getButton("open").onclick = () => input.click();
  input.onchange = (event) => {
    acceptFiles(event, input.files);
    input.value = ""; // so that the same file can be chosen again
  };
  document.addEventListener("paste", (event) => acceptFiles(event, event.clipboardData?.files));
  document.addEventListener("drop", (event) => acceptFiles(event, event.dataTransfer?.files));
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
    });
  }
  watchState(
    ({ work }) => [work.dsl],
    ({ work }) => {
      const examples = setup.examples.filter(({ languages }) => languages.includes(work.dsl));
      getHtmlElement("examples").replaceChildren(...examples.map(createExampleButton));
    },
  );
  mountDownloads();
}
