// `node --import anyloop/register app.js`: node:net, and all that is built on it, does its I/O on the default loop.
import { installRegister, missingInternal } from '@anyloop/node-net';
import { defaultLoop } from 'anyloop';

/** Marks the process, since a second copy of anyloop would only put its sockets under the first one's. */
const REGISTERED = Symbol.for('anyloop.registered');

function decline(reason: string): void {
  process.emitWarning(`anyloop/register has changed nothing, because ${reason}.`, { code: 'ANYLOOP_REGISTER' });
}

function register(): void {
  if (REGISTERED in process) return;
  Object.defineProperty(process, REGISTERED, { value: true });
  if (missingInternal)
    return void decline(`this runtime's node:net is not as it expects (${missingInternal} is missing)`);
  const loop = defaultLoop();
  // That backend is node:net already.
  if (loop.backend === 'node') return;
  if (loop.capabilities.handOver && process.platform !== 'win32') installRegister(loop);
  else decline(`the ${loop.backend} backend cannot give a socket back to Node, as child processes need`);
}

register();
