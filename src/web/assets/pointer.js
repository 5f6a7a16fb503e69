// A press must land on the button that was aimed at, though rows come and go around it.

import { toast } from './parts/toasts.js';

/** A hand moves the mouse about this many pixels as it presses. */
const TREMOR = 4;

/** @type {{x: number, y: number} | null} Where the mouse has come to rest. */
let rest = null;
/** @type {{element: Element, label: string | null} | null} The control that was there then, until it is pressed. */
let aim = null;

/** @param {EventTarget | null} target */
const controlOf = (target) => (target instanceof Element ? target.closest('button.control') : null);

/** @param {EventTarget | null} target */
function aimAt(target) {
  const element = controlOf(target);
  aim = element && { element, label: element.textContent };
}

addEventListener('pointermove', (event) => {
  if (event.pointerType !== 'mouse') return;
  if (rest && aim && Math.hypot(event.clientX - rest.x, event.clientY - rest.y) < TREMOR) return;
  rest = { x: event.clientX, y: event.clientY };
  aimAt(event.target);
});

for (const type of ['wheel', 'keydown', 'touchstart']) addEventListener(type, () => { aim = null; }, { passive: true });
document.documentElement.addEventListener('pointerleave', () => {
  rest = null;
  aim = null;
});

// A button that has gone, or now does something else, cannot be held in place.
addEventListener('click', (event) => {
  const pressed = controlOf(event.target);
  const aimed = aim;
  aim = null;
  if (!pressed || !aimed || (pressed === aimed.element && pressed.textContent === aimed.label)) return;
  event.stopPropagation();
  toast('warn', 'The page changed under the pointer, so nothing was done. Look, and press again.');
}, { capture: true });

/** The control under the mouse, or the row in which it is approaching one. */
function anchorUnderPointer() {
  const under = rest && document.elementFromPoint(rest.x, rest.y);
  const anchor = under?.closest('main') && (controlOf(under) ?? under.closest('tr, .row'));
  return anchor && (anchor.matches('.control') || anchor.querySelector('.control, [type=checkbox]')) ? anchor : null;
}

/** Draws, and then scrolls by as much as that has moved what is under the pointer. @param {() => void} draw */
export function drawInPlace(draw) {
  const anchor = anchorUnderPointer();
  const top = anchor?.getBoundingClientRect().top ?? 0;
  draw();
  const main = document.querySelector('main');
  if (!main) return;
  const drift = () => (anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0);
  document.documentElement.style.overflowAnchor = anchor ? 'none' : '';
  if (anchor?.isConnected && Math.abs(drift()) < 1) return;
  // Where the page cannot scroll that far, it gets empty space, until the pointer has left.
  main.style.marginTop = '';
  main.style.minHeight = drift() > 0 ? `${scrollY + innerHeight + drift()}px` : '';
  if (drift() !== 0) scrollBy(0, drift());
  if (drift() <= -1) main.style.marginTop = `${-drift()}px`;
}
