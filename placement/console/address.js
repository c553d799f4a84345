// The address holds the view and its settings after the "#", as in #/query?resources=VCPU:1.

/** A query string that keeps its punctuation readable. */
export function readable(parameters) {
  return String(new URLSearchParams(parameters)).replace(/%(3A|2C|21)/g, decodeURIComponent);
}

export function addressOf(view, parameters = {}) {
  const text = readable(parameters);
  return `#/${view}${text && "?"}${text}`;
}

export function currentAddress() {
  const [, view, parameters] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view: view || "fleet", parameters: new URLSearchParams(parameters) };
}

/** Notes a setting that the view has already applied. */
export function remember(name, value) {
  const { view, parameters } = currentAddress();
  parameters.set(name, value);
  history.replaceState(null, "", addressOf(view, parameters));
}

/** Goes to an address, or loads it afresh if it is the current one. */
export function visit(address) {
  if (address === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address;
}
