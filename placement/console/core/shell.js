// Commands for the user to run. Every word is quoted for a POSIX shell, so a name stays a name.

import { SERVICE } from "./session.js";

const DEFAULT_SERVICE = "http://127.0.0.1:8778/";

/** @param {string} word */
function quoted(word) {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * It names this service, so that it cannot act on another by default.
 * @param {(string | false)[]} words
 */
export function commandLine(words) {
  const server = SERVICE === DEFAULT_SERVICE ? [] : ["--url", SERVICE.slice(0, -1)];
  return ["placement", ...server, ...words.filter((word) => word !== false)].map(quoted).join(" ");
}

/**
 * A host's name, unless that would be read as an option or would not survive a terminal.
 * @param {Api.TreeHeading} tree
 */
export function hostWord({ name, root_provider_uuid: uuid }) {
  return /^\w[ -~]*$/.test(name ?? "") ? name : uuid;
}
