import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const target = resolve(fileURLToPath(new URL("../../..", import.meta.url)), process.env.CARGO_TARGET_DIR ?? "target");
export const BUILT = resolve(target, "debug");
export const PAGES = resolve(target, "pages");
