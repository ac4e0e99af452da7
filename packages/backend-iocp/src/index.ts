// Windows' own proactor. Accepts, connects, waits for data, blocked sends and file reads complete through one
// completion port per loop, and readiness comes through the same port, from AFD polls.
//
// The risk is memory and handles that the kernel still holds. native/ owns both, and frees neither before the
// operation's packet has come, whatever is done here.
import {
  type Backend,
  backendUnavailable,
  type LoopPort,
  type Proactor,
  type ProactorDriver,
  SEAM_VERSION,
} from '@anyloop/core';
import { prepareAddon } from './addon.js';
import { adopt, inspect } from './descriptors.js';
import { OverlappedFiles } from './files/overlapped-files.js';
import { connectPipe, listenOnPipe, openPipePair } from './pipes/named-pipes.js';
import { CompletionPort } from './port/completion-port.js';
import { addressOf } from './sockets/addresses.js';
import { Datagrams } from './sockets/datagrams.js';
import { PollReactor } from './sockets/polls.js';
import { listenOnTcp } from './sockets/tcp-acceptor.js';
import { connectTcp } from './sockets/tcp-channel.js';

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

function proactorOf(port: CompletionPort): Proactor {
  return {
    listen: (address, settings) =>
      'path' in address ? listenOnPipe(port, address.path, settings.backlog) : listenOnTcp(port, address, settings),
    connect: (address, settings, local, done) =>
      'path' in address ? connectPipe(port, address.path, done) : connectTcp(port, address, settings, local, done),
    pair: () => openPipePair(port),
    adopt: (fd) => adopt(port, fd),
  };
}

function open(loop: LoopPort): ProactorDriver {
  if (process.platform !== 'win32') {
    throw backendUnavailable('iocp', `it needs Windows, and this is ${process.platform}`, "Use the 'auto' backend.");
  }
  prepareAddon();
  const port = new CompletionPort(loop);
  const datagrams = new Datagrams(port);
  return {
    capabilities: {
      realHost: true,
      nativeCompletions: true,
      hangupEvents: true,
      bufferSizes: true,
      handOver: true,
      rawOptions: true,
      multicast: true,
      resetDropsInput: true,
    },
    proactor: proactorOf(port),
    system: {
      inspect,
      localAddress: (handle) => addressOf(handle, 'local'),
      close: (handle) => datagrams.close(handle),
    },
    reactor: new PollReactor(port),
    files: new OverlappedFiles(port),
    datagrams,
    flush: () => port.flush(),
    exit: () => closeAtLastMoment(port),
    close: () => port.close(),
  };
}

/** Completions from an I/O completion port, and readiness from AFD polls. */
export const iocp: Backend = { name: 'iocp', seamVersion: SEAM_VERSION, open };
