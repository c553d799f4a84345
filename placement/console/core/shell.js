// Commands for the user to run. Every word is quoted for a POSIX shell, so a name stays a name.

import { SERVICE } from "./session.js";

/** A terminal acts on these, or shows the line in another order, whatever quotes stand around them. */
export const UNPASTABLE = /[\p{Cc}\p{Bidi_Control}]/u;

/** @param {string} word */
function quoted(word) {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * It always names this service: $PLACEMENT_URL or $OS_CLOUD could otherwise send it to another.
 * @param {(string | false)[]} words
 */
export function commandLine(words) {
  return ["placement", "--url", SERVICE.slice(0, -1), ...words.filter((word) => word !== false)].map(quoted).join(" ");
}

/**
 * A host's name, unless that would be read as an option or would not survive a terminal.
 * @param {Pick<Api.TreeHeading, "name" | "root_provider_uuid">} tree
 */
export function hostWord({ name, root_provider_uuid: uuid }) {
  return /^\w[ -~]*$/.test(name ?? "") ? name : uuid;
}
