// Calls to the service, with the token that the user gave. The token lasts as long as the browser's tab.

// The service is one level above the console, whatever prefix it is mounted at.
const SERVICE = new URL("../", import.meta.url).href;
const TOKEN_KEY = `placement-token ${SERVICE}`;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

export class Refusal extends Error {
  constructor(status, detail, requestId) {
    super(detail);
    this.status = status;
    this.requestId = requestId;
  }
}

/** One view's access to the service. `signal` ends its calls when the user moves on. */
export class Client {
  constructor(signal, onUnauthorized) {
    this.signal = signal;
    this.onUnauthorized = onUnauthorized;
  }

  async send(path, parameters = {}) {
    const response = await fetch(`${SERVICE}${path}?${new URLSearchParams(parameters)}`, {
      headers: { "X-Auth-Token": token.get(), "OpenStack-API-Version": "placement 1.39", Accept: "application/json" },
      cache: "no-store",
      signal: this.signal,
    }).catch(() => {
      throw new Refusal(0, "The server did not answer.");
    });
    if (response.ok) return response;
    if (response.status === 401) this.onUnauthorized();
    // A proxy's error is not in our format.
    const error = (await response.json().catch(() => null))?.errors?.[0];
    throw new Refusal(response.status, error?.detail ?? `The answer was HTTP ${response.status}.`, error?.request_id);
  }

  async get(path, parameters) {
    return (await this.send(path, parameters)).json();
  }

  tree(uuid) {
    return this.get(`provider_trees/${encodeURIComponent(uuid)}`);
  }
}
