// The made-up reports.

import { Recording } from "./recording.mjs";

const US = 1000;
export const GEMM = "void cutlass::Kernel<cutlass_80_tensorop_bf16_s16816gemm_256x128_64x3_tn_align8>(Params)";
export const SHORT_GEMM = "cutlass_80_tensorop_bf16_s16816gemm_256x128_64x3_tn_align8 in Kernel";
export const MARKUP = "</script><img src=x onerror=alert(1)>&amp;";
export const LONG_THREADS = ["left", "right"].map((side) => `data-loader-of-the-${side}-half-of-the-training-set`);
export const LONG_NAME = "ShardedTransformerWithAVeryLongName<Bf16, PagedCache, RotaryPositions>::run_all_layers";

/** 40 steps of 4 layers. One call of `Mlp::run`, the 103rd, takes 2.345678 ms; a warm-up call takes longer. */
function model() {
  const run = new Recording(["main", "loader"], [{ device: 0, name: "stream 14" }, { device: 0, name: "stream 15" }]);
  const norm = () => run.call("app::layers::norm", () => run.launch("rms_norm_bf16", 20 * US));
  for (let step = -1; step < 40; step++) {
    const isWarmup = step < 0;
    run.call("app::io::upload", () => run.launch("copy to device", 300 * US + 997 * (step + 1)), { thread: 1, stream: 1 });
    run.call("app::Model::forward", () => {
      run.launch("embed", 50 * US);
      for (let layer = 0; layer < 4; layer++) {
        run.call("app::layers::Attention::run", () => {
          norm();
          run.launch(GEMM, 100 * US);
          run.launch("flash_attention", 200 * US + 2500 * (step + 1));
        });
        run.call("app::layers::Mlp::run", () => {
          norm();
          run.launch(GEMM, isWarmup ? 3000 * US : step === 25 && layer === 2 ? 2_325_678 : 400 * US + 9000 * layer);
        });
      }
    }, { label: "decode", isWarmup });
    run.call("app::pick_token", () => {
      run.launch("argmax", 90 * US);
      run.sync();
    });
  }
  return run.report();
}

/** The timeline ends before the slowest call. */
function cutOff() {
  const report = model();
  return { ...report, timeline: { ...report.timeline, calls: report.timeline.calls.slice(0, 190), kernels: [], left_out: 1234 } };
}

function oddNames() {
  const run = new Recording([...LONG_THREADS, MARKUP], [{ device: 0, name: MARKUP }]);
  for (const [thread, label] of ["prefill", "decode", MARKUP].entries()) {
    run.call(thread < 2 ? LONG_NAME : MARKUP, () => run.launch(MARKUP, 100 * US), { label, thread });
    run.sync();
  }
  return run.report();
}

/** As many spans as a timeline holds. */
function full() {
  const run = new Recording();
  for (let step = 0; step < 25_000; step++) {
    run.call("step", () => {
      for (let layer = 0; layer < 7; layer++) run.call(`layer_${layer}`, () => run.launch("gemm", 50 * US + step % 977));
    });
  }
  // A call counts once but is drawn twice, so calls alone are the most work.
  run.kernels = [];
  return run.report();
}

/** 5,050 functions, with kernels and self times. */
function large() {
  const run = new Recording();
  for (let stage = 0; stage < 50; stage++) {
    run.call(`stage_${stage}`, () => {
      for (let part = 0; part < 100; part++) run.call(`op_${stage}_${part}`, () => run.launch(`kernel_${part}`, (10 + stage + part) * US));
    });
  }
  return run.report();
}

export const madeUp = { model, "cut-off": cutOff, "odd-names": oddNames, full, large };
