// Which service the console belongs to, and the user's token for it. The token lasts as long as the browser's tab.

// The service is one level above the console, whatever prefix it is mounted at.
export const SERVICE = new URL("../../", import.meta.url).href;
const KEY = `placement-token ${SERVICE}`;

export const session = {
  /** Why the last token was dropped. */
  complaint: "",
  onChange() {},

  token: () => sessionStorage.getItem(KEY),

  /** @param {string} token */
  begin(token) {
    sessionStorage.setItem(KEY, token);
    session.complaint = "";
    session.onChange();
  },

  end(complaint = "") {
    sessionStorage.removeItem(KEY);
    session.complaint = complaint;
    session.onChange();
  },
};
