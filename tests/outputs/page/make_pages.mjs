// Writes the pages that the tests open. It needs the command and the scenarios built; .ci/page does it all.

import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILT, PAGES } from "./folders.mjs";
import { madeUp } from "./reports.mjs";

rmSync(PAGES, { recursive: true, force: true });
const [simulated, missing] = ["simulated", "missing"].map((driver) => join(PAGES, driver));
for (const folder of [simulated, missing]) mkdirSync(folder, { recursive: true });
for (const name of ["libcuda.so", "libcuda.so.1", "libcupti.so.13"]) {
  symlinkSync(join(BUILT, "deps/libgpu_timed_sim.so"), join(simulated, name));
}
// The loader stops at a file that is no library, so this hides a real driver too.
writeFileSync(join(missing, "libcuda.so.1"), "");

/** @param {string} program @param {string[]} args @param {Record<string, string>} env */
const run = (program, args, env = {}) => execFileSync(join(BUILT, program), args, { cwd: PAGES, env, stdio: "pipe" });

/** @param {string} page @param {string} scenario */
function play(page, scenario, driver = simulated) {
  run("scenarios", ["--play", scenario], {
    LD_LIBRARY_PATH: driver,
    GPU_SIM_REAL_CLOCK: "1",
    GPU_TIMED_KERNELS: "1",
    GPU_TIMED_OUTPUT: `${page}.json,${page}.html`,
  });
}

play("host-only", "unavailable/no-driver", missing);
play("two-gpus", "measuring/devices");
play("graph", "replays/launchers");
run("gpu-timed", ["merge", "two-gpus.json", "graph.json", "-o", "merged.html"]);

for (const [page, make] of Object.entries(madeUp)) {
  writeFileSync(join(PAGES, `${page}.json`), JSON.stringify(make()));
  run("gpu-timed", ["show", `${page}.json`, "-o", `${page}.html`]);
}
