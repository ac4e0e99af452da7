// Windows' own proactor. Accepts, connects, waits for data, blocked sends and file reads complete through one
// completion port per loop, and readiness comes through the same port, from AFD polls.
//
// The risk is memory and handles that the kernel still holds. native/ owns both, and frees neither before the
// operation's packet has come, whatever is done here.
import { type Backend, backendUnavailable, type Driver, type LoopPort, SEAM_VERSION } from '@anyloop/core';
import { requireAddon } from './addon.js';
import { OverlappedFiles } from './files/overlapped-files.js';
import { CompletionPort } from './port/completion-port.js';
import { IocpReactor } from './reactor.js';
import { Datagrams } from './sockets/datagrams.js';
import { IocpSystem } from './system.js';

/**
 * Windows resets the sockets that a process leaves open, and their peers then lose what they have not yet read. Later
 * 'exit' listeners may still write, and after them `process.exit` runs no hook but `reallyExit`.
 */
function closeAtLastMoment(port: CompletionPort): void {
  const host = process as unknown as { reallyExit(code: number): void };
  const { reallyExit } = host;
  host.reallyExit = (code) => {
    port.close();
    reallyExit.call(host, code);
  };
}

function open(loop: LoopPort): Driver {
  if (process.platform !== 'win32') {
    throw backendUnavailable('iocp', `it needs Windows, and this is ${process.platform}`, "Use the 'auto' backend.");
  }
  requireAddon();
  const port = new CompletionPort(loop);
  const system = new IocpSystem(port);
  return {
    capabilities: { realHost: true, hangupEvents: true, bufferSizes: true, multicast: true },
    system,
    reactor: new IocpReactor(port),
    proactor: { open: (handle, _kind, events) => system.stream(handle).openChannel?.(events) },
    files: new OverlappedFiles(port),
    datagrams: new Datagrams(port),
    flush: () => port.flush(),
    exit: () => closeAtLastMoment(port),
    close: () => port.close(),
  };
}

/** Completions from an I/O completion port, and readiness from AFD polls. */
export const iocp: Backend = { name: 'iocp', seamVersion: SEAM_VERSION, open };
