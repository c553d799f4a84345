// Where the user is on a page: the scroll position and the focus. It can be found again once the page is redrawn.

/** @typedef {{top: number, control?: string, nth?: number}} Place */

const USER_ACTS = ["wheel", "keydown", "pointerdown", "touchstart", "input"];
let following = new AbortController();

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
 * Goes to a place, or with null to the start of the view.
 * @param {Place | null} place
 */
export function returnTo(place) {
  const start = () => /** @type {HTMLElement} */ (document.querySelector("main [data-focus]") ?? mainElement());
  if (!place) {
    following.abort();
    scrollTo(0, 0);
    start().focus({ preventScroll: true });
    return;
  }
  whileViewArrives(() => {
    scrollTo(0, place.top);
    const control = place.control ? controlsLike(place.control)[place.nth ?? 0] : undefined;
    (control ?? start()).focus({ preventScroll: true });
  });
}

function mainElement() {
  return /** @type {HTMLElement} */ (document.querySelector("main"));
}

/**
 * A view arrives in parts. This acts now and after each, until all have come or the user does something else.
 * @param {() => void} act
 */
export function whileViewArrives(act) {
  following.abort();
  const attempt = new AbortController();
  following = attempt;
  const step = () => {
    act();
    if (!mainElement().querySelector("[aria-busy]")) attempt.abort();
  };
  const observer = new MutationObserver(step);
  observer.observe(mainElement(), { childList: true, subtree: true });
  attempt.signal.addEventListener("abort", () => observer.disconnect());
  const listening = { signal: attempt.signal, passive: true, capture: true };
  for (const type of USER_ACTS) addEventListener(type, () => attempt.abort(), listening);
  step();
}
