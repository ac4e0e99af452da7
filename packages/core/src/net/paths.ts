import type { Address } from '../api/common.js';
import type { Engine } from '../engine/engine.js';
import { checkAccess } from './access.js';

/** Throws unless a socket may be opened at `address`. */
export function checkPathSupport(engine: Engine, address: Address, syscall: string): void {
  checkAccess(engine, syscall, address);
}
