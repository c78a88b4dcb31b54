
// The timeline's spans, and how to get from one to another.

/**
 * @typedef {object} Span
 * @property {number} start
 * @property {number} end Where it is drawn to, which may have been moved to fit its neighbours.
 * @property {number} length As measured.
 * @property {number} subject
 * @property {boolean} isWarmup
 * @property {number} call Shared by a call's spans on the host and the GPU. 0 for a kernel.
 * @property {Level} level
 * @property {number} index In its level.
 */

/** One row of a track. Its spans are in order and never overlap. @typedef {{ track: Track, index: number, top: number, spans: Span[] }} Level */

const [TRACK_HEADING, LEVEL_HEIGHT, TRACK_GAP] = [20, 19, 5];

const isOnGpu = (/** @type {Span} */ span) => span.level.track.is_gpu;
const isKernel = (/** @type {Span} */ span) => span.call === 0;
const trackTitle = (/** @type {Track} */ track) => `${track.group} · ${track.name}`;

/** The index of the first span that ends after `nanos`. @param {Span[]} spans @param {number} nanos */
function firstAfter(spans, nanos, low = 0) {
  for (let high = spans.length; low < high;) {
    const middle = (low + high) >> 1;
    if (spans[middle].end > nanos) high = middle; else low = middle + 1;
  }
  return low;
}

/** @param {Level} level @param {number} nanos */
function nearest({ spans }, nanos) {
  const index = Math.min(firstAfter(spans, nanos), spans.length - 1);
  const [before, after] = [spans[Math.max(0, index - 1)], spans[index]];
  return nanos - before.end < after.start - nanos ? before : after;
}

class Spans {
  /** From the top down. @type {Level[]} */
  levels = [];
  /** @type {{ track: Track, top: number }[]} */
  headings = [];
  /** The host's span comes first. @type {Map<number, Span[]>} */
  byCall = new Map();
  /** @type {Span[][]} */
  bySubject = data.subjects.map(() => []);
  first = Infinity;
  last = 0;
  height = 0;

  /** @param {Track[]} tracks */
  constructor(tracks) {
    for (const track of tracks) {
      this.headings.push({ track, top: this.height });
      this.height += TRACK_HEADING;
      for (const packed of track.levels) this.addLevel(track, packed);
      this.height += TRACK_GAP;
    }
  }

  /** @param {Track} track @param {number[][]} packed */
  addLevel(track, packed) {
    /** @type {Level} */
    const level = { track, index: this.levels.length, top: this.height, spans: [] };
    level.spans = packed.map(([start, drawn, length, subject, warmup, call], index) => (
      { start, end: start + drawn, length, subject, isWarmup: warmup === 1, call, level, index }));
    for (const span of level.spans) {
      this.bySubject[span.subject].push(span);
      if (!isKernel(span)) this.byCall.set(span.call, [...this.ofCall(span), span]);
      this.first = Math.min(this.first, span.start);
      this.last = Math.max(this.last, span.end);
    }
    this.levels.push(level);
    this.height += LEVEL_HEIGHT;
  }

  /** @param {Span} span */
  ofCall(span) {
    return this.byCall.get(span.call) ?? [];
  }

  /** In order of time. @param {number} subject */
  ofSubject(subject) {
    const parts = [subject, ...data.subjects[subject].parts];
    return parts.flatMap((part) => this.bySubject[part]).sort((a, b) => a.start - b.start);
  }

  /** The spans of the same subject on the same clock. @param {Span} span */
  alike(span) {
    return this.ofSubject(span.subject).filter((other) => isOnGpu(other) === isOnGpu(span));
  }

  /**
   * On the clock given, or else the GPU's if it has any there. Warm-up counts only if there is nothing else.
   * @param {number} subject @param {boolean} [onGpu] @returns {Span | undefined}
   */
  slowest(subject, onGpu) {
    if (onGpu === undefined) return this.slowest(subject, true) ?? this.slowest(subject, false);
    const spans = this.ofSubject(subject).filter((span) => isOnGpu(span) === onGpu);
    const steady = spans.filter((span) => !span.isWarmup);
    const candidates = steady.length > 0 ? steady : spans;
    return candidates.reduce((a, b) => (a.length < b.length ? b : a), candidates[0]);
  }

  /** @param {number} y From the top of the first track. @param {number} nanos @param {number} slack */
  at(y, nanos, slack) {
    const level = this.levels.find(({ top }) => top <= y && y < top + LEVEL_HEIGHT);
    const span = level && nearest(level, nanos);
    return span && span.start - slack <= nanos && nanos <= span.end + slack ? span : undefined;
  }
}
