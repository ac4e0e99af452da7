/** A loop, as far as leaving the process is concerned. */
interface Exiting {
  flushAtExit(): void;
}

const loops = new Set<Exiting>();

function flushAll(): void {
  for (const loop of loops) loop.flushAtExit();
}

/** Writes wait for the end of the turn, which `process.exit()` never reaches. One listener serves all loops. */
export function flushOnExit(loop: Exiting): void {
  if (loops.size === 0) process.on('exit', flushAll);
  loops.add(loop);
}

export function forgetOnExit(loop: Exiting): void {
  if (loops.delete(loop) && loops.size === 0) process.off('exit', flushAll);
}
