import type { Report } from '@anyloop/conformance';
import { describe, expect, test } from 'vitest';
import { expectKitToPass, fixture, isTestable, KIT, run, SOAK } from './support/command.js';

const HANGS = /Still not finished/;

/** For each liar, a case that catches it, and how that case fails. */
const catches: Record<string, [name: string, failure: RegExp]> = {
  dropsEvents: ['readiness: level repeats for writable', HANGS],
  hidesHangups: ['readiness: hangup is set before the end has been read', HANGS],
  repeatsEdges: ['descriptors: edge fires for each arrival', /events came that should not have/],
  spins: ['fairness: a loop with waiting operations uses no CPU', /The loop spins/],
  reordersSends: ['writing: un-awaited writes of every size keep their order', /stream is wrong from byte/],
  keepsLentBytes: ['writing: a buffer may be overwritten as soon as', /stream is wrong from byte|bytes of/],
  completesSendsTwice: ['streams: write sends a large stream whole', /stream is wrong from byte/],
  completesReadsTwice: ['streams: receive gets a large stream whole', /stream is wrong from byte/],
  losesCancelledReads: ['streams: reading styles may alternate in the middle', /stream is wrong from byte/],
  neverStopsReceiving: ['reading: a pending handler slows the peer', /Writes keep resolving|bytes ahead/],
  hidesShortWrites: ['streams: tryWrite sends a large stream whole', /stream is wrong from byte|bytes of/],
  turnsResetsIntoEnds: ['resets: bytes and a reset that came before the first read', /Expected ECONNRESET/],
  closesInsteadOfResetting: ['resets: read that is waiting gets ECONNRESET', /Expected ECONNRESET/],
  hidesUnacknowledgedBytes: ['delivery: close loses nothing to a peer that speaks late', /ECONNRESET/],
  ignoresShutdown: ['streams: a socket that was accepted can half-close', HANGS],
  leaksDescriptors: ['closing: closed and reset sockets give back their descriptors', /more descriptors/],
  closesLate: ['listening: the port is free once close resolves', /EADDRINUSE/],
  misnamesErrors: ['connecting: a refusal is ECONNREFUSED', /but got EIO/],
  swapsAddresses: ["connecting: each end knows its own address and the other's", /deep-equal/],
  ignoresReusePort: ['listening: reusePort spreads clients', /EADDRINUSE/],
  holdsTheProcess: ['processes: the process exits despite unreferenced resources', HANGS],
};

describe.runIf(isTestable('epoll')).concurrent('the kit catches a backend that', () => {
  test.for(Object.entries(catches))('%s', async ([liar, [name, failure]]) => {
    const timeout = failure === HANGS ? '2000' : '50000';
    const options = ['--backend', fixture('liars', liar), '--filter', name, '--timeout', timeout];
    const { code, stdout } = await run([process.execPath, KIT, '--json', ...options]);
    const { results }: Report = JSON.parse(stdout);
    expect(results).toMatchObject([{ status: 'failed', error: expect.stringMatching(failure) }]);
    expect(code).toBe(1);
  });

  test('but not one that is wrapped and honest', async () => {
    const names = Object.values(catches).map(([name]) => name);
    const report = await expectKitToPass(
      [process.execPath],
      [fixture('liars', 'honest'), '--filter', `/${names.join('|')}/`],
    );
    expect(report.passed).toBe(names.length);
  });
});

describe.runIf(isTestable('epoll')).concurrent('the soak', () => {
  const soak = (backend: string) =>
    run([process.execPath, SOAK, '--backend', backend, '--seconds', '2', '--connections', '100', '--rate', '500']);

  test('passes an honest backend', async () => {
    expect(await soak('auto')).toMatchObject({ code: 0, stdout: expect.stringContaining('No byte lost') });
  });

  test.for([
    ['leaksDescriptors', /began with \d+ descriptors/],
    ['reordersSends', /stream is wrong from byte/],
  ] as const)('catches a backend that %s', async ([liar, failure]) => {
    expect(await soak(fixture('liars', liar))).toMatchObject({ code: 1, stdout: expect.stringMatching(failure) });
  });
});
