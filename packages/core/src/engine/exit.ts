/** A loop, as far as leaving the process is concerned. */
interface Exiting {
  exiting: boolean;
  flushAtExit(): void;
  readonly driver: { exit?(): void };
}

const loops = new Set<Exiting>();

function flushAll(): void {
  // One loop's writes may become another's, as those of a TLS socket do. An exiting loop sends them as they come.
  for (const loop of loops) loop.exiting = true;
  for (const loop of loops) loop.flushAtExit();
  for (const loop of loops) loop.driver.exit?.();
}

/** Writes wait for the end of the turn, which `process.exit()` never reaches. One listener serves all loops. */
export function flushOnExit(loop: Exiting): void {
  if (loops.size === 0) process.on('exit', flushAll);
  loops.add(loop);
}

export function forgetOnExit(loop: Exiting): void {
  if (loops.delete(loop) && loops.size === 0) process.off('exit', flushAll);
}
