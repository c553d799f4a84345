// Copies Preact from node_modules into the console. With --check, fails if the copy differs.

import { readFileSync, writeFileSync } from "node:fs";

const source = (path) => readFileSync(new URL(`../node_modules/preact/${path}`, import.meta.url), "utf8");
const { version } = JSON.parse(source("package.json"));

// A bare import would need an import map, which is an inline script, and the policy allows none.
const script = (path) =>
  `/*! Preact ${version}, under the MIT licence in preact.LICENSE. Written by tools/vendor.js. */\n` +
  source(path)
    .replace('from"preact"', 'from"./preact.js"')
    .replace(/\/\/# sourceMappingURL.*\n?/, "");

const files = {
  "preact.js": script("dist/preact.module.js"),
  "hooks.js": script("hooks/dist/hooks.module.js"),
  "preact.d.ts": 'export * from "preact";\n',
  "hooks.d.ts": 'export * from "preact/hooks";\n',
  "preact.LICENSE": source("LICENSE"),
};

for (const [name, text] of Object.entries(files)) {
  const target = new URL(`../placement/console/vendor/${name}`, import.meta.url);
  if (!process.argv.includes("--check")) writeFileSync(target, text);
  else if (readFileSync(target, "utf8") !== text) throw new Error(`vendor/${name} is stale: npm run vendor`);
}
