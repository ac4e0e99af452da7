import type { Address } from '../api/common.js';
import type { Engine } from '../engine/engine.js';

/** Node's permission model governs only Node's own sockets. Ours must follow it, in versions where it covers networks. */
function isNetworkDenied(): boolean {
  if (process.permission?.has('net') !== false || !process.allowedNodeEnvironmentFlags.has('--allow-net')) return false;
  // In an audit, Node reports what is missing and denies nothing.
  return !/--permission-audit\b/.test(`${process.execArgv} ${process.env.NODE_OPTIONS}`);
}

/** Throws unless a socket may be opened here, and at `address` if there is one. */
export function checkAccess(engine: Engine, syscall: string, address?: Address): void {
  if (address && 'path' in address && address.path.startsWith('\0')) engine.require('abstractAddresses', syscall);
  if (!engine.capabilities.realHost || !isNetworkDenied()) return;
  const error = new Error(`${syscall}: Node's permission model denies access to the network. Run with --allow-net.`);
  throw Object.assign(error, { code: 'ERR_ACCESS_DENIED', permission: 'Net', syscall });
}
