// Starts the page: restores the saved work, and connects each part of the page to the store.

import { fetchSetup } from "./api.js";
import { mountControls, mountErrorMessage } from "./controls.js";
import { resumeWork } from "./editing.js";
import { mountEditor } from "./editor.js";
import { mountFiles } from "./files.js";
import { mountInspector } from "./inspector.js";
import { mountInstructions } from "./instructions.js";
import { showError } from "./jobs.js";
import { mountKeyboard } from "./keyboard.js";
import { startPersistence } from "./persistence.js";
import { mountPointer } from "./pointer.js";
import { mountScale } from "./scale.js";
import { mountStage } from "./stage.js";
import { commitWork, EMPTY_WORK, getState, getWork, setState } from "./store.js";
import { mountViewport } from "./viewport.js";

async function startPage() {
  const [setup] = await Promise.all([fetchSetup(), startPersistence()]);
  if (!setup.languages.includes(getWork().dsl)) {
    // Saved work in a language that this server lacks stays in the history.
    const work = { ...EMPTY_WORK, dsl: setup.dsl };
    if (getState().past.length) commitWork(work);
    else setState({ work });
  }
  mountViewport();
  mountStage();
  mountPointer();
  mountKeyboard();
  mountEditor();
  mountControls(setup);
  mountInspector(setup);
  mountScale(setup);
  mountInstructions(setup);
  mountFiles(setup);
  resumeWork();
  document.body.dataset.ready = "true";
}

mountErrorMessage();
startPage().catch(showError);
