// Where the user is on a page: the scroll position and the focus. It can be found again once the page is redrawn.

/** @typedef {{top: number, control?: string, nth?: number}} Place */

const USER_ACTS = ["wheel", "keydown", "pointerdown", "touchstart"];
let returning = new AbortController();

/** @param {Element} control */
function signature(control) {
  const name = control.getAttribute("href") ?? control.getAttribute("data-name") ?? control.ariaLabel;
  return `${control.tagName} ${name ?? control.textContent}`;
}

/** @param {string} wanted */
function controlsLike(wanted) {
  const controls = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(wanted.split(" ")[0]));
  return [...controls].filter((control) => signature(control) === wanted);
}

/** @returns {Place} */
export function currentPlace() {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement && focused.matches("a, button, input, select, textarea")))
    return { top: scrollY };
  const control = signature(focused);
  return { top: scrollY, control, nth: controlsLike(control).indexOf(focused) };
}

/**
 * Goes to a place, or with null to the start of the view. A view arrives in parts, so this keeps at it until all have
 * come or the user acts.
 * @param {Place | null} place
 */
export function returnTo(place) {
  returning.abort();
  const attempt = new AbortController();
  returning = attempt;
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  const start = () => /** @type {HTMLElement} */ (main.querySelector("[data-focus]") ?? main);
  if (!place) {
    scrollTo(0, 0);
    start().focus({ preventScroll: true });
    return;
  }
  const step = () => {
    scrollTo(0, place.top);
    const control = place.control ? controlsLike(place.control)[place.nth ?? 0] : undefined;
    (control ?? start()).focus({ preventScroll: true });
    if (!main.querySelector("[aria-busy]")) attempt.abort();
  };
  const observer = new MutationObserver(step);
  observer.observe(main, { childList: true, subtree: true });
  attempt.signal.addEventListener("abort", () => observer.disconnect());
  for (const act of USER_ACTS) addEventListener(act, () => attempt.abort(), { signal: attempt.signal, passive: true });
  step();
}
