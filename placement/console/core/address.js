// The address holds the view and all of its settings after the "#", as in #/query?resources=VCPU:1.

/** @typedef {ConstructorParameters<typeof URLSearchParams>[0]} Settings */

/**
 * A query string that keeps its punctuation readable.
 * @param {Settings} parameters
 */
export function readable(parameters) {
  return String(new URLSearchParams(parameters))
    .replace(/%(3A|2C|21)/g, decodeURIComponent)
    .replace(/=[^&]*/g, (value) => value.replaceAll("%3D", "="));
}

/**
 * @param {string} view
 * @param {Settings} parameters
 */
export function addressOf(view, parameters = {}) {
  const text = readable(parameters);
  return `#/${view}${text && "?"}${text}`;
}

export function currentAddress() {
  const [, view, parameters] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s) ?? [];
  return { view: view || "fleet", parameters: new URLSearchParams(parameters) };
}

/** @param {string} name */
export function setting(name) {
  return currentAddress().parameters.get(name);
}

/**
 * A setting that is one of the keys of `options`, or else the first of them.
 * @param {string} name
 * @param {object} options
 */
export function settingAmong(name, options) {
  const value = setting(name) ?? "";
  return Object.hasOwn(options, value) ? value : Object.keys(options)[0];
}

/**
 * A setting that is a whole number, and no less than `least`.
 * @param {string} name
 * @param {number} least
 */
export function countSetting(name, least) {
  return Math.min(1e6, Math.max(least, Number.parseInt(setting(name) ?? "", 10) || 0));
}

/**
 * The current address with some settings changed. Null takes one out.
 * @param {Record<string, string | null>} changes
 */
export function addressWith(changes) {
  const { view, parameters } = currentAddress();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) parameters.delete(name);
    else parameters.set(name, value);
  }
  return addressOf(view, parameters);
}
