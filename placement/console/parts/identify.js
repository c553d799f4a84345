// Stands in for a view until the server has said who the token is.

import { learnIdentity, mayOpen } from "../core/access.js";
import { addressOf, currentAddress } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { useLayoutEffect } from "../vendor/hooks.js";
import { pending } from "./loading.js";

/**
 * Calls `onDone` also if the question fails, because the view's own requests then show what is wrong.
 * @param {{onDone: () => void}} props
 */
export function Identify({ onDone }) {
  const { value, error } = useAnswer("identity", learnIdentity);
  useLayoutEffect(() => {
    if (!value && !error) return;
    // An address with settings is a link to one thing. It is kept, so that the user can try another token.
    const { view, parameters } = currentAddress();
    if (!mayOpen(view) && mayOpen("project") && !parameters.size)
      history.replaceState(history.state, "", addressOf("project"));
    // A draw must not begin inside another.
    queueMicrotask(onDone);
  }, [value, error]);
  return pending("the console");
}
