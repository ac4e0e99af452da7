// Workloads that make their own load, written once over a few functions that each subject supplies.
// A job works while `slice.running`, checks what it gets, and gives the count of its operations.
import { Buffer } from 'node:buffer';

export const BLOCK = 4096;
const MESSAGE = Buffer.alloc(64, 'a message from a client. ');

/** Starts `lanes` chains of operations. `lane(next)` gives the function that starts one and ends in `next`. */
async function inLanes(lanes, lane, limit = Number.POSITIVE_INFINITY) {
  let slice, count, active, finish;
  const starters = [];
  for (let index = 0; index < lanes; index++) {
    const next = () => {
      if (slice.running && count < limit) {
        count++;
        starters[index]();
      } else if (--active === 0) finish(count);
    };
    starters.push(await lane(next));
  }
  return (nextSlice) =>
    new Promise((resolve) => {
      [slice, count, active, finish] = [nextSlice, lanes, lanes, resolve];
      for (const start of starters) start();
    });
}

/** Makes a function that checks the chunks of a reply, and calls `next` after the last. */
function replyChecker(expected, next) {
  let received = 0;
  return (chunk, size = chunk.length) => {
    if (expected.compare(chunk, 0, size, received, received + size) !== 0) throw new Error('a reply is wrong');
    received = (received + size) % expected.length;
    if (received === 0) next();
  };
}

/** Clients that keep `depth` requests in flight. `connect(onChunk)` gives a function that writes one so many times. */
export function clients({ connections, depth = 1, request = MESSAGE, reply = request }, connect) {
  const [message, expected] = [Buffer.from(request), Buffer.from(String(reply).repeat(depth))];
  return inLanes(connections, async (next) => {
    const write = await connect(replyChecker(expected, next));
    return () => write(message, depth);
  });
}

/** The writer that `clients` needs, for a Node stream. */
export const corkedWriter = (stream) => (message, times) => {
  if (times === 1) return stream.write(message);
  stream.cork();
  for (let i = 0; i < times; i++) stream.write(message);
  stream.uncork();
};

/** Short-lived clients. `exchange(message, onChunk, onClosed)` connects, writes and reads to the end. */
export function shortClients({ connections }, exchange) {
  return inLanes(connections, (next) => {
    let echoed = false;
    const onChunk = replyChecker(MESSAGE, () => (echoed = true));
    const onClosed = () => {
      if (!echoed) throw new Error('the echo is missing');
      echoed = false;
      next();
    };
    return () => exchange(MESSAGE, onChunk, onClosed);
  });
}

/** Keeps `inFlight` small queries under way on a PostgreSQL client or pool. */
export function queries({ inFlight }, client) {
  let serial = 0;
  return inLanes(inFlight, (next) => async () => {
    const id = serial++;
    const { rows } = await client.query('select $1::int as id, $2::text as city, true as known', [id, 'Zürich']);
    if (rows[0].id !== id || rows[0].city !== 'Zürich') throw new Error('a row is wrong');
    next();
  });
}

/**
 * Scattered reads of a file whose blocks begin with their own position. With `cold`, no part is read twice in a slice.
 * `reader(buffer, onRead)` gives a function that reads at a position and passes the count to `onRead`.
 */
export function fileReads({ fileSize, size, inFlight, cold }, reader) {
  const spacing = Math.max(size, BLOCK);
  const places = fileSize / spacing;
  let place = 0;
  const lane = (next) => {
    const buffer = Buffer.alloc(size);
    let position;
    const read = reader(buffer, (count) => {
      if (count !== size || buffer.readUInt32LE(0) !== position) throw new Error('a read gave wrong bytes');
      next();
    });
    return () => {
      place = (place + 7919) % places; // A prime stride visits every place once, and defeats read-ahead.
      position = place * spacing;
      read(position);
    };
  };
  return inLanes(inFlight, lane, cold ? places : undefined);
}

/** A log. `append(block, position, onDurable)` writes and syncs. */
export function durableWrites(append) {
  const block = Buffer.alloc(BLOCK, MESSAGE);
  let position = -BLOCK;
  return inLanes(1, (next) => () => {
    position += BLOCK;
    append(block, position, next);
  });
}

/** Starts `count` timers of up to 50 ms, and waits for all to fire. */
export function firingTimers({ count }, start) {
  return inLanes(1, (next) => {
    let pending = 0;
    const onTimer = () => --pending === 0 && next();
    return () => {
      for (; pending < count; pending++) start(1 + (pending % 50), onTimer);
    };
  });
}

/** Timers used as timeouts: starts `count` of them, refreshes each, and cancels each. */
export function cancelledTimers({ count }, start, cancel) {
  const onTimer = () => {
    throw new Error('a cancelled timer fired');
  };
  return inLanes(1, (next) => () => {
    const timers = Array.from({ length: count }, (_, index) => start(30_000 + (index % 50), onTimer));
    for (const timer of timers) timer.refresh();
    for (const timer of timers) cancel(timer);
    setImmediate(next);
  });
}
