import { isIP } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isIpLiteral } from '../src/resolve.js';

test('dotted text is an IP address just when node:net says so', () => {
  const part = fc.oneof(
    { weight: 10, arbitrary: fc.nat(300).map(String) },
    { weight: 1, arbitrary: fc.constantFrom('', '00', '01', '1 ', '1\n', 'a', '0x1', '1000') },
  );
  const hosts = fc.array(part, { minLength: 3, maxLength: 5 }).map((parts) => parts.join('.'));
  const agrees = (host) => expect(isIpLiteral(host)).toBe(isIP(host) !== 0);
  fc.assert(
    fc.property(hosts, (host) => void agrees(host)),
    { seed: 1, numRuns: 5000 },
  );
});
