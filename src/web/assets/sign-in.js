import { hasToken, keepToken, offerToken } from './api.js';
import { h } from './dom.js';
import { notice } from './parts/elements.js';
import { toast } from './parts/toasts.js';

export const brand = () => h('div.brand', {}, h('img', { src: 'icon.svg', alt: '' }), 'Drover');

/** @param {() => void} onToken */
export function signInForm(onToken) {
  function onsubmit(/** @type {any} */ event) {
    event.preventDefault();
    keepToken(event.target.elements.token.value.trim().replace(/.*token=/, ''));
    event.target.reset();
    onToken();
  }
  const oncreate = (/** @type {any} */ own) => own.dom.focus();
  return h('form.card.stack.sign-in', { onsubmit }, brand(),
    hasToken() && notice('bad', '', 'That is not this master’s token.'),
    h('p.muted', {}, 'Run ', h('code', {}, 'drover dashboard'), ' on the host, and open its link or paste it here.'),
    h('label', {}, 'Token', h('input', { name: 'token', type: 'password', required: true, autocomplete: 'current-password', oncreate })),
    h('button.primary', {}, 'Sign in'));
}

/** The token stays in the address until the server has had its say. */
export async function takeLinksToken() {
  const offered = new URLSearchParams(location.search).get('token');
  if (!offered) return;
  try {
    const objection = await offerToken(offered);
    history.replaceState(null, '', location.pathname + location.hash);
    if (objection) toast('warn', objection);
  } catch {
    toast('warn', 'That link’s token could not be checked. Reload the page to try again.');
  }
}
