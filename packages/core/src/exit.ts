// What loops do when the process, or a worker thread, is about to end. One pair of listeners serves all of them.
import type { Engine } from './engine/engine.js';
import { LastDeliveries } from './stream/last-deliveries.js';

const loops = new Map<Engine, LastDeliveries>();

function awaitDeliveries(): void {
  for (const deliveries of loops.values()) deliveries.start();
}

/** Writes wait for the end of the turn, which `process.exit()` never reaches. */
function flushAll(): void {
  // One loop's writes may become another's. An exiting loop sends them as they come.
  for (const engine of loops.keys()) engine.exiting = true;
  for (const engine of loops.keys()) {
    // Sends that are under way are answered first, so that the writes behind them can follow.
    engine.submit(false);
    for (const resource of [...engine.resources]) resource.flushAtExit?.();
    engine.submit(false);
  }
  for (const engine of loops.keys()) engine.driver.exit?.();
}

export function watchExit(engine: Engine): void {
  if (loops.size === 0) process.on('beforeExit', awaitDeliveries).on('exit', flushAll);
  loops.set(engine, new LastDeliveries(engine, () => loops.keys()));
}

export function forgetExit(engine: Engine): void {
  loops.get(engine)?.stop();
  if (loops.delete(engine) && loops.size === 0) process.off('beforeExit', awaitDeliveries).off('exit', flushAll);
}
