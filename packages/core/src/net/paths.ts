import type { Address } from '../api/common.js';
import type { Engine } from '../engine/engine.js';

/** Throws `ENOTSUP` for an abstract address where there are none. */
export function checkPathSupport(engine: Engine, address: Address, syscall: string): void {
  if ('path' in address && address.path.startsWith('\0')) engine.require('abstractAddresses', syscall);
}
