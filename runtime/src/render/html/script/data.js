// What the page is given. The Rust files beside this folder describe each field.

/**
 * @typedef {{ text: string, value: number | null }} Cell
 * @typedef {{ depth: number, title: string, cells: Cell[], rates: string, subject: number | null, is_part: boolean }} Row
 * @typedef {{ name: string, headings: string[], rows: Row[], is_ranking: boolean, if_empty: string }} View
 * @typedef {{ count: number, min: number, p50: number, p99: number, max: number, bins: [number, number][] }} Series
 * @typedef {{ is_gpu: boolean, steady: Series | null, warmup: Series | null }} Distribution
 * @typedef {{ title: string, full_name: string, facts: string[], distributions: Distribution[], parts: number[] }} Subject
 * @typedef {{ group: string, name: string, is_gpu: boolean, levels: number[][][] }} Track
 * @typedef {{ text: string, is_warning: boolean }} Note
 */

/** @type {{ headline: string, notes: Note[], views: View[], tracks: Track[], spans_left_out: number, subjects: Subject[] }} */
const data = JSON.parse(find("#data").textContent);

/** Whether `text` has each word of `query`, in any case. @param {string} query @returns {(text: string) => boolean} */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/);
  return (text) => {
    const lower = text.toLowerCase();
    return words.every((word) => lower.includes(word));
  };
}

/** @param {Subject} subject */
const searchedText = (subject) => `${subject.title} ${subject.full_name}`;
