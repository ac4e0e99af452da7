// Counts which ways bytes have really taken. A stream moves between the ring and the adapter by itself, so a test of
// either could otherwise pass without reaching it.
import { appendFileSync } from 'node:fs';
import { wrap } from './wrap.mjs';

/** Totals of all observed backends in this thread. Each process adds them, as a line, to the file in `PATHS_LOG`. */
export const paths = { batchedReads: 0, batchedSends: 0, ringReceives: 0, ringSends: 0, entries: 0, returns: 0 };

if (process.env.PATHS_LOG)
  process.on('exit', () => appendFileSync(process.env.PATHS_LOG, `${JSON.stringify(paths)}\n`));

function counting(total, call) {
  return (...values) => {
    paths[total]++;
    return call(...values);
  };
}

/** `backend`, with its batched calls and its use of the ring counted in `paths`. */
export function observed(backend) {
  return wrap(backend, {
    batchCalls: (calls) => ({
      read: counting('batchedReads', calls.read.bind(calls)),
      write: counting('batchedSends', calls.write.bind(calls)),
    }),
    channel(channel) {
      if (!channel.receiveCompleted) return {};
      let lastCameFromRing = false;
      return {
        sendCompleted: counting('ringSends', channel.sendCompleted),
        receiveCompleted(result, ...rest) {
          if (result > 0) {
            paths.ringReceives++;
            if (!lastCameFromRing) paths.entries++;
            lastCameFromRing = true;
          }
          channel.receiveCompleted(result, ...rest);
        },
        // The adapter's own reads come this way.
        deliver(result, ...rest) {
          if (result > 0 && lastCameFromRing) {
            paths.returns++;
            lastCameFromRing = false;
          }
          channel.deliver(result, ...rest);
        },
      };
    },
  });
}
