// A press must land on the button that was aimed at, though rows come and go around it.

import { refusePress } from './parts/toasts.js';

/** A hand moves the mouse about this many pixels as it presses. */
const TREMOR = 4;
/** A smooth scroll goes on for about this many milliseconds. */
const SCROLL_AFTER_INPUT = 700;

/** @type {{x: number, y: number} | null} Where the mouse has come to rest. */
let rest = null;
/** @type {Element | null} The control that was there then, until it is pressed. */
let aim = null;
let steeredAt = 0;

/** @param {EventTarget | null} target */
const controlOf = (target) => (target instanceof Element ? target.closest('button.control') : null);

addEventListener('pointermove', (event) => {
  if (event.pointerType !== 'mouse') return;
  if (rest && aim && Math.hypot(event.clientX - rest.x, event.clientY - rest.y) < TREMOR) return;
  rest = { x: event.clientX, y: event.clientY };
  aim = controlOf(event.target);
});

// Whoever scrolls a button under the pointer aims at it too.
for (const type of ['wheel', 'keydown']) addEventListener(type, () => { steeredAt = Date.now(); }, { passive: true });
addEventListener('scroll', () => {
  if (rest && Date.now() - steeredAt < SCROLL_AFTER_INPUT) aim = controlOf(document.elementFromPoint(rest.x, rest.y));
});

function forgetPointer() {
  rest = null;
  aim = null;
}
addEventListener('touchstart', forgetPointer, { passive: true });
document.documentElement.addEventListener('pointerleave', forgetPointer);

// A button that has gone cannot be held in place. Whatever lies there now is not pressed.
addEventListener('click', (event) => {
  const isByKeyboard = event.detail === 0;
  const pressed = controlOf(event.target);
  const aimed = aim;
  aim = null;
  if (isByKeyboard || !aimed || pressed === aimed) return;
  // The hand has slipped off the edge of a button that is still there.
  if (!pressed && aimed.isConnected) return;
  event.preventDefault();
  event.stopPropagation();
  refusePress();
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
