// Windows' own proactor. Accepts, connects, waits for data, blocked sends and file reads complete through one
// completion port per loop, and readiness comes through the same port, from AFD polls.
//
// The risk is memory and handles that the kernel still holds. native/ owns both, and frees neither before the
// operation's packet has come, whatever is done here.
import { type Backend, backendUnavailable, type LoopPort, type ProactorDriver, SEAM_VERSION } from '@anyloop/core';
import { prepareAddon } from './addon.js';
import { adopt, inspect } from './descriptors.js';
import { closeAtExit, closeNow, hookReallyExit } from './exit.js';
import { OverlappedFiles } from './files/overlapped-files.js';
import { connectPipe, listenOnPipe, openPipePair } from './pipes/named-pipes.js';
import { CompletionPort } from './port/completion-port.js';
import { addressOf } from './sockets/addresses.js';
import { Datagrams } from './sockets/datagrams.js';
import { PollReactor } from './sockets/polls.js';
import { listenOnTcp } from './sockets/tcp-acceptor.js';
import { connectTcp } from './sockets/tcp-channel.js';

function open(loopPort: LoopPort): ProactorDriver {
  if (process.platform !== 'win32') {
    throw backendUnavailable('iocp', `it needs Windows, and this is ${process.platform}`, "Use the 'auto' backend.");
  }
  prepareAddon();
  const completionPort = new CompletionPort(loopPort);
  closeAtExit(completionPort);
  const datagrams = new Datagrams(completionPort);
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
    proactor: {
      listen: (address, settings) =>
        'path' in address
          ? listenOnPipe(completionPort, address.path, settings.backlog)
          : listenOnTcp(completionPort, address, settings),
      connect: (address, settings, local, done) =>
        'path' in address
          ? connectPipe(completionPort, address.path, done)
          : connectTcp(completionPort, address, settings, local, done),
      pair: () => openPipePair(completionPort),
      adopt: (fd) => adopt(completionPort, fd),
    },
    system: {
      inspect,
      localAddress: (handle) => addressOf(handle, 'local'),
      close: (handle) => datagrams.close(handle),
    },
    reactor: new PollReactor(completionPort),
    files: new OverlappedFiles(completionPort),
    datagrams,
    flush: () => completionPort.flush(),
    exit: hookReallyExit,
    close: () => closeNow(completionPort),
  };
}

/** Completions from an I/O completion port, and readiness from AFD polls. */
export const iocp: Backend = { name: 'iocp', seamVersion: SEAM_VERSION, open };
