import fc from 'fast-check';
import { expect, test } from 'vitest';
import { execute } from '../redis/commands.mjs';
import { CommandParser, ProtocolError } from '../redis/protocol.mjs';

const seeded = { seed: 1, numRuns: 300 };
const chunkSizes = fc.array(fc.integer({ min: 1, max: 20 }), { minLength: 1 });

/** The commands in `input`, which is fed in chunks of the given sizes in turn. */
function parse(input: string, sizes = [input.length]): string[][] {
  const bytes = Buffer.from(input, 'latin1');
  const parser = new CommandParser();
  const commands: string[][] = [];
  for (let start = 0, turn = 0; start < bytes.length; turn++) {
    const chunk = bytes.subarray(start, start + sizes[turn % sizes.length]);
    parser.feed(chunk, (words: Buffer[]) => commands.push(words.map((word) => word.toString('latin1'))));
    start += chunk.length;
  }
  return commands;
}

const encode = (words: string[]) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;

test('commands of any bytes come out whole, wherever the chunks end', () => {
  const word = fc.uint8Array().map((bytes) => Buffer.from(bytes).toString('latin1'));
  const property = fc.property(fc.array(fc.array(word, { minLength: 1 })), chunkSizes, (commands, sizes) => {
    expect(parse(commands.map(encode).join(''), sizes)).toEqual(commands);
  });
  fc.assert(property, seeded);
});

test('junk gives the same commands or the same protocol error, wherever the chunks end', () => {
  const junk = fc.string({
    unit: fc.constantFrom('*', '$', '1', '2', '-', 'a', ' ', '\n', '\r\n', '*1\r\n', '$1\r\n'),
  });
  const outcome = (input: string, sizes?: number[]) => {
    try {
      return parse(input, sizes);
    } catch (error) {
      expect(error).toBeInstanceOf(ProtocolError);
      return String(error);
    }
  };
  const property = fc.property(junk, chunkSizes, (input, sizes) => {
    expect(outcome(input, sizes)).toEqual(outcome(input));
  });
  fc.assert(property, seeded);
});

test('inline commands work with either line ending, and empty ones are skipped', () => {
  expect(parse('PING\r\n\r\n*0\r\n set  a b\n')).toEqual([['PING'], ['set', 'a', 'b']]);
});

test.each([
  ['a count that is not a number', '*x\r\n', 'invalid multibulk length'],
  ['too many words', '*1025\r\n', 'invalid multibulk length'],
  ['a negative length', '*1\r\n$-1\r\n', 'invalid bulk length'],
  ['a huge length', '*1\r\n$99999999999999999999\r\n', 'invalid bulk length'],
  ['words that are too large together', `*2\r\n$9000000\r\n${'x'.repeat(9e6)}\r\n$9000000\r\n`, 'invalid bulk length'],
  ['a word of another type', '*1\r\n:1\r\n', "expected '$'"],
  ['a word longer than announced', '*1\r\n$1\r\nabc\r\n', 'expected CRLF'],
  ['a line without end', 'x'.repeat(70_000), 'line too long'],
])('the parser refuses %s', (_what, input, complaint) => {
  expect(() => parse(input)).toThrow(complaint);
});

test.each([
  ['9007199254740992', ':9007199254740993\r\n'],
  ['-1', ':0\r\n'],
  ['9223372036854775807', '-ERR increment or decrement would overflow\r\n'],
  ['9223372036854775808', '-ERR value is not an integer or out of range\r\n'],
  ['1.5', '-ERR value is not an integer or out of range\r\n'],
  ['', '-ERR value is not an integer or out of range\r\n'],
])('INCR of %j answers %j', (value, answer) => {
  expect(String(execute(new Map([['n', value]]), [Buffer.from('INCR'), Buffer.from('n')]))).toBe(answer);
});

test('a line break in an unknown command cannot forge a second reply', () => {
  expect(String(execute(new Map(), [Buffer.from('x\r\n+OK')]))).toBe("-ERR unknown command 'x  +OK'\r\n");
});
