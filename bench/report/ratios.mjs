// Comparing two subjects' results.
import { median } from 'simple-statistics';

/** One subject's cost divided by another's, or NaN. It is taken round by round, so that the machine's drift cancels. */
export function costRatio(theirs, ours) {
  if (!theirs?.costs || !ours?.costs) return Number.NaN;
  return median(theirs.costs.map((cost, round) => cost / ours.costs[round]));
}
