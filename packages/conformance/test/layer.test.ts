// A channel can wrap a channel: the kit's stream cases pass through a layer that scrambles and re-frames every byte.
import { aroundCase } from '@anyloop/backend-sim/conformance';
import { runConformance } from '@anyloop/conformance';
import { createLoop } from 'anyloop';
import { describe, expect, test } from 'vitest';
import { layer } from './backends/scrambler.mjs';
import { expectKitToPass, WHOLE_KIT } from './support/command.js';

describe('a scrambling layer', WHOLE_KIT, () => {
  test('puts other bytes on the wire', async () => {
    const loop = createLoop();
    const [near, far] = await loop.pair();
    const wire: Buffer[] = [];
    const upper = await layer(near);
    await Promise.all([upper.write('plain text'), upper.close(), far.receive((chunk) => wire.push(chunk))]);
    await loop.close();
    expect(Buffer.concat(wire).length).toBeGreaterThan('plain text'.length);
    expect(Buffer.concat(wire).includes('plain')).toBe(false);
  });

  test('passes the stream cases on this host', async () => {
    const report = await expectKitToPass([process.execPath], ['packages/conformance/test/backends/scrambler.mjs']);
    expect(report.passed).toBeGreaterThan(300);
  });

  test.for([1, 2])('passes them on the simulator with seed %i', async (seed) => {
    const { results, passed } = await runConformance({ aroundCase: (run) => aroundCase(run, seed), layer });
    expect(results.filter(({ status }) => status === 'failed')).toEqual([]);
    expect(passed).toBeGreaterThan(250);
  });
});
