// Builds a JSON report from made-up calls, so that the tests know every figure.

/**
 * @typedef {object} Options
 * @property {string} [label]
 * @property {number} [stream]
 * @property {number} [thread]
 * @property {boolean} [isWarmup] Of an outermost call. What it calls is warm-up too.
 *
 * @typedef {{ gpu: number[], host: number[] }} Times
 * @typedef {{ name: string, label: string | null, steady: Times, warmup: Times, streams: Set<number>, kernels: Map<string, number[]> }} Tally
 */

const total = (/** @type {number[]} */ times) => times.reduce((sum, time) => sum + time, 0);

/** @param {number[]} times */
function stats(times) {
  if (times.length === 0) return null;
  const sorted = [...times].sort((a, b) => a - b);
  const buckets = new Map();
  for (const time of sorted) {
    const shift = Math.max(0, Math.floor(Math.log2(time)) - 8);
    const bucket = 256 * shift + Math.floor(time / 2 ** shift);
    buckets.set(bucket, (buckets.get(bucket) ?? 0) + 1);
  }
  const sketch = [...buckets].map(([bucket, count], index, all) => `${bucket - (all[index - 1]?.[0] ?? 0)} ${count}`).join(" ");
  const [min, p50, p95, p99, max] = [1e-9, 0.5, 0.95, 0.99, 1].map((rank) => sorted[Math.ceil(rank * sorted.length) - 1]);
  return { total: total(times), mean: total(times) / times.length, stddev: 0, min, p50, p95, p99, max, count: times.length, sketch };
}

/** @param {string} name @param {string | null} label @returns {Tally} */
const newTally = (name, label) => ({ name, label, steady: { gpu: [], host: [] }, warmup: { gpu: [], host: [] }, streams: new Set(), kernels: new Map() });

export class Recording {
  /** @type {Map<string, Tally>} */
  functions = new Map();
  /** @type {Map<string, { index: number, parent: number | null, tally: Tally }>} */
  nodes = new Map();
  /** @type {{ node: number, stream: number, thread: number, isWarmup: boolean, tallies: Tally[] }[]} */
  open = [];
  /** @type {object[]} */
  calls = [];
  /** @type {object[]} */
  kernels = [];
  /** @type {string[]} */
  kernelNames = [];
  hostTime = 0;

  constructor(threads = ["main"], streams = [{ device: 0, name: "stream 14" }]) {
    this.threads = threads;
    this.streams = streams;
    this.freeAt = streams.map(() => 0);
  }

  /** @param {string} name @param {() => void} body @param {Options} options */
  call(name, body, options = {}) {
    const caller = this.open.at(-1);
    const { label = null, stream = 0, thread = 0, isWarmup = false } = { ...caller, ...options };
    const [key, parent] = [`${name} [${label}]`, caller?.node ?? null];
    const whole = this.functions.get(key) ?? newTally(name, label);
    const node = this.nodes.get(`${parent} ${key}`) ?? { index: this.nodes.size, parent, tally: newTally(name, label) };
    this.functions.set(key, whole);
    this.nodes.set(`${parent} ${key}`, node);

    const [began, started] = [this.hostTime, Math.max(this.hostTime, this.freeAt[stream])];
    this.open.push({ node: node.index, stream, thread, isWarmup, tallies: [whole, node.tally] });
    body();
    this.open.pop();
    this.hostTime += 1000;
    const ended = this.freeAt[stream];
    this.calls.push({ node: node.index, warmup: isWarmup, thread, start_ns: began, end_ns: this.hostTime, gpu: [{ stream, start_ns: started, end_ns: ended }] });
    for (const tally of [whole, node.tally]) {
      const times = isWarmup ? tally.warmup : tally.steady;
      times.gpu.push(ended - started);
      times.host.push(this.hostTime - began);
      tally.streams.add(stream);
    }
  }

  /** @param {string} name @param {number} nanos */
  launch(name, nanos) {
    const { stream, isWarmup, tallies } = this.open[this.open.length - 1];
    const start = Math.max(this.hostTime, this.freeAt[stream]);
    this.freeAt[stream] = start + nanos;
    this.hostTime += 4000;
    if (!this.kernelNames.includes(name)) this.kernelNames.push(name);
    this.kernels.push({ name: this.kernelNames.indexOf(name), span: { stream, start_ns: start, end_ns: start + nanos } });
    for (const { kernels } of isWarmup ? [] : tallies) {
      if (!kernels.has(name)) kernels.set(name, []);
      kernels.get(name)?.push(nanos);
    }
  }

  sync() {
    this.hostTime = Math.max(this.hostTime, ...this.freeAt);
  }

  /** @param {Tally} tally */
  figures({ name, label, steady, warmup, streams, kernels }) {
    const samples = steady.gpu.length;
    return {
      name, label, samples, calls: samples + warmup.gpu.length, warmup_calls: warmup.gpu.length, unmeasured: {},
      event_samples: samples, record_samples: 0, replay_samples: 0, busy_permille: "755 1",
      gpu_ns: stats(steady.gpu), host_ns: stats(steady.host),
      warmup: { gpu_ns: stats(warmup.gpu), host_ns: stats(warmup.host), first_gpu_ns: warmup.gpu[0], first_host_ns: warmup.host[0] },
      streams: [...streams].map((stream) => this.streams[stream]),
      kernels: [...kernels].map(([name, times]) => ({ name, calls: times.length, total_ns: total(times) })),
    };
  }

  report() {
    this.sync();
    const devices = [...new Set(this.streams.map(({ device }) => device))].map((ordinal) => ({ ordinal, name: "Made-up GPU" }));
    const { threads, streams, calls, kernels } = this;
    return {
      format: 1, never_called: [], notes: [],
      processes: [{ host: "node", pid: 100, rank: null, wall_ns: this.hostTime, devices }],
      functions: [...this.functions.values()].map((tally) => this.figures(tally)),
      tree: [...this.nodes.values()].map(({ parent, tally }) => (
        { parent, name: tally.name, label: tally.label, warmup_in_parent_ns: 0, figures: this.figures(tally) })),
      timeline: { threads, streams, kernel_names: this.kernelNames, calls, kernels, left_out: 0 },
    };
  }
}
