import { fileURLToPath } from "node:url";

// These hold for the built CLI, in which every module has the bundle's URL.
export const BUNDLE_DIRECTORY = fileURLToPath(new URL(".", import.meta.url));
export const CLI = fileURLToPath(new URL("cli.js", import.meta.url));
export const EXAMPLES = fileURLToPath(new URL("../examples", import.meta.url));
