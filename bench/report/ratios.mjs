// Comparing two subjects' results.
import { median } from 'simple-statistics';

/** The figure of a sample for each kind of load. */
export const LOADS = { sleeping: 'cost', polling: 'pollingCost' };

/** The median of some values, one for each fresh start, and their range. `undefined` if any is missing. */
export function intervalOf(values) {
  if (!values?.length || !values.every(Number.isFinite)) return undefined;
  return { median: median(values), low: Math.min(...values), high: Math.max(...values) };
}

/** A result's figure, by fresh start. */
export const bySitting = (result, figure = 'cost') =>
  result?.sittings?.map((samples) => median(samples.map((sample) => sample[figure] ?? Number.NaN)));

/** One subject's figure divided by another's. It is taken round by round, so that the machine's drift cancels. */
export function ratioOf(theirs, ours, figure = 'cost') {
  if (!theirs?.sittings || !ours?.sittings) return undefined;
  const inSitting = (samples, sitting) =>
    median(samples.map((sample, round) => sample[figure] / ours.sittings[sitting][round][figure]));
  return intervalOf(theirs.sittings.map(inSitting));
}
