
// Making elements. Strings among the children become text, never markup.

/** @typedef {Record<string, string | number | boolean>} Attributes */

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @template {Element} E @param {E} made @param {Attributes} attributes @param {(Node | string)[]} children */
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {(Node | string)[]} children */
function element(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** With no action it is disabled. @param {string} text @param {(() => void) | undefined} action @param {Attributes} attributes */
function button(text, action, attributes = {}) {
  const made = element("button", attributes, text);
  if (action) made.addEventListener("click", action); else made.disabled = true;
  return made;
}

/** Binds keys such as `p` or `Shift+ArrowLeft`. @param {HTMLElement} target @param {Record<string, () => void>} actions */
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    // Some layouts type brackets with AltGr, which reads as Ctrl and Alt.
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey;
    const action = (event.shiftKey && actions[`Shift+${event.key}`]) || actions[event.key];
    if (!action || isShortcut || event.target !== target) return;
    event.preventDefault();
    action();
  });
}

/** @param {HTMLCanvasElement} canvas */
const penOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
