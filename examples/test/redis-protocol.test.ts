import { simulate } from 'anyloop/sim';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { execute } from '../redis/commands.mjs';
import { commands } from '../redis/protocol.mjs';

const seeded = { seed: 1, numRuns: 200 };
const chunkSizes = fc.array(fc.integer({ min: 1, max: 20 }), { minLength: 1 });

/** The commands in `input`, which arrives in chunks of the given sizes in turn, and then the error if there is one. */
function parse(input: string, sizes = [input.length]) {
  return simulate({ seed: 1, fragmentation: 0 }, async (sim) => {
    const loop = sim.host('server');
    const [client, server] = await loop.pair();
    const bytes = Buffer.from(input, 'latin1');
    sim.spawn('server', async () => {
      for (let start = 0, turn = 0; start < bytes.length; await loop.sleep(10)) {
        const chunk = bytes.subarray(start, start + sizes[turn++ % sizes.length]);
        client.write(chunk);
        start += chunk.length;
      }
      client.shutdown();
    });
    const found = [];
    await server
      .receive((words) => void found.push(words), { framing: commands })
      .catch((error) => found.push(error.message));
    return found;
  });
}

const encode = (words: string[]) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;

test('commands of any bytes come out whole, wherever the chunks end', async () => {
  const word = fc.uint8Array().map((bytes) => Buffer.from(bytes).toString('latin1'));
  const property = fc.asyncProperty(fc.array(fc.array(word)), chunkSizes, async (sent, sizes) => {
    expect(await parse(sent.map(encode).join(''), sizes)).toEqual(sent);
  });
  await fc.assert(property, seeded);
});

test('junk gives the same commands or the same protocol error, wherever the chunks end', async () => {
  const junk = fc.string({
    unit: fc.constantFrom('*', '$', '1', '2', '-', 'a', ' ', '\n', '\r\n', '*1\r\n', '$1\r\n'),
  });
  const property = fc.asyncProperty(junk, chunkSizes, async (input, sizes) => {
    expect(await parse(input, sizes)).toEqual(await parse(input));
  });
  await fc.assert(property, seeded);
});

test('inline commands work with either line ending', async () => {
  expect(await parse('PING\r\n set  a b\n')).toEqual([['PING'], ['set', 'a', 'b']]);
});

test.each([
  ['a count that is not a number', '*x\r\n', 'invalid multibulk length'],
  ['too many words', '*1025\r\n', 'invalid multibulk length'],
  ['a negative length', '*1\r\n$-1\r\n', 'invalid bulk length'],
  ['a huge length', '*1\r\n$99999999999999999999\r\n', 'invalid bulk length'],
  ['words that are too large together', `*2\r\n$9000000\r\n${'x'.repeat(9e6)}\r\n$9000000\r\n`, 'longer than'],
  ['a word of another type', '*1\r\n:1\r\n', "expected '$'"],
  ['a word longer than announced', '*1\r\n$1\r\nabc\r\n', 'expected CRLF'],
  ['a length without end', `*1\r\n$${'0'.repeat(99)}`, 'invalid bulk length'],
])('the parser refuses %s', async (_what, input, complaint) => {
  expect(await parse(input)).toEqual([expect.stringContaining(complaint)]);
});

test.each([
  ['9007199254740992', ':9007199254740993\r\n'],
  ['-1', ':0\r\n'],
  ['9223372036854775807', '-ERR increment or decrement would overflow\r\n'],
  ['9223372036854775808', '-ERR value is not an integer or out of range\r\n'],
  ['1.5', '-ERR value is not an integer or out of range\r\n'],
  ['', '-ERR value is not an integer or out of range\r\n'],
])('INCR of %j answers %j', (value, answer) => {
  expect(String(execute(new Map([['n', value]]), ['INCR', 'n']))).toBe(answer);
});

test('a line break in an unknown command cannot forge a second reply', () => {
  expect(String(execute(new Map(), ['x\r\n+OK']))).toBe("-ERR unknown command 'x  +OK'\r\n");
});
