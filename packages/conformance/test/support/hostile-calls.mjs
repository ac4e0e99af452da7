// Calls every function of the addons named on the command line with hostile arguments, and writes to hostile.json how
// often each got past its checks. A memory fault ends the process, or is reported by a sanitizer.
//
// Numbers are taken for descriptors, so none may be one of Node's own: run this with the null device as standard input
// and output, in an empty folder. No number is that of an IP family, so nothing can leave the process.
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';

const ROUNDS = 12;
const MOST_CALLS_PER_ROUND = 20_000;
const ACCEPTED_PER_ROUND = 80;
/** A function that opens descriptors has had its turn after this many, so that the process does not run out. */
const OPENED_PER_ROUND = 4;
const MOST_ARGUMENTS = 7;

let state = 1;
function random(bound) {
  state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
  return Math.floor((state / 2 ** 32) * bound);
}
const pick = (values) => values[random(values.length)];

function load(path) {
  const addon = { exports: {} };
  process.dlopen(addon, path);
  return [basename(path, '.node'), addon.exports];
}

function detached(View) {
  const view = new View(64);
  structuredClone(view.buffer, { transfer: [view.buffer] });
  return view;
}

function shrunk(View) {
  const view = new View(new ArrayBuffer(4096, { maxByteLength: 4096 }), 0, 512);
  view.buffer.resize(8);
  return view;
}

const addons = Object.fromEntries(process.argv.slice(2).map(load));
const EXTREMES = [-1, 0, 1, 2 ** 31 - 1, -(2 ** 31), 4096, 65_537];

/** Each has memory of its own and of exactly its size, so that a sanitizer sees one byte too many. */
function views(View, sizes) {
  const fresh = sizes.map((size) => new View(new ArrayBuffer(size * View.BYTES_PER_ELEMENT)));
  const forged = Object.defineProperty(new View(new ArrayBuffer(8)), 'length', { value: 2 ** 20 });
  return [...fresh, detached(View), shrunk(View), forged, new View(new SharedArrayBuffer(1024))];
}

const bytes = views(Uint8Array, [0, 1, 3, 16, 128, 4096, 2 ** 17]);
const words = views(Int32Array, [0, 1, 2, 5, 64, 4096]);
const junk = [
  undefined,
  null,
  Number.NaN,
  Infinity,
  0.5,
  2 ** 53,
  1n,
  Symbol(),
  {},
  [],
  new ArrayBuffer(8),
  new DataView(new ArrayBuffer(8)),
];
let descriptors = [];

const kinds = {
  number: () =>
    pick([0, 0, 0, 1, 1, pick(descriptors), pick(descriptors), pick(EXTREMES), pick([256, 2 ** 32, 2 ** 53 - 1])]),
  bytes: () => pick(bytes),
  words: () => pick(words),
  doubles: () => new Float64Array(pick([0, 1, 16])),
  flag: () => pick([true, false]),
  text: () => pick(['', 'x', '%s%n', 'a\0b', '\ud800', 'x'.repeat(250), '€'.repeat(85), 'x'.repeat(100_000)]),
  callback: () => () => {},
  junk: () => pick(junk),
};
const KINDS = [...Object.keys(kinds), 'number', 'number', 'number', 'number', 'number', 'bytes', 'words'];

function lowestFreeDescriptor() {
  const fd = openSync('/dev/null', 'r');
  closeSync(fd);
  return fd;
}

function openDescriptors() {
  const pair = new Int32Array(2);
  addons.posix.socketPair(pair);
  descriptors = [...pair, openSync('file', 'w+')];
}

/** Puts bytes in the sockets, and rubbish in the arrays that hold records. */
function refill() {
  for (const fd of descriptors) addons.posix.send(fd, new Uint8Array(9000).fill(0xff), 0, 9000);
  for (const view of words)
    for (let index = 0; index < Math.min(view.length, 64); index++) view[index] = kinds.number();
}

const entries = Object.entries(addons).flatMap(([addon, exports]) =>
  Object.entries(exports)
    .filter(([, value]) => typeof value === 'function')
    .map(([name, call]) => ({ name: `${addon}.${name}`, call, signature: undefined, accepted: 0 })),
);

/** Guesses kinds of argument until a call is accepted, and from then on varies the values, and now and then a kind. */
function attack(entry) {
  const guess = () => Array.from({ length: MOST_ARGUMENTS }, () => pick(KINDS));
  const signature = entry.signature?.map((kind) => (random(20) === 0 ? pick(KINDS) : kind)) ?? guess();
  const values = signature.map((kind) => (kind === 'number' && !entry.signature ? 0 : kinds[kind]()));
  // The posix addon's ids start above 1, where a number could otherwise be one of Node's descriptors.
  if (/\.(arm|close)\w+Waker$/.test(entry.name) && signature[0] === 'number') values[0] = random(64);
  // This one closes its descriptor later, by when a number that is in use here could be anything's.
  if (entry.name === 'posix.closeInBackground' && signature[0] === 'number') {
    values[0] = signature[1] === 'callback' && random(2) ? openSync('file', 'r') : pick([-1, 2 ** 31 - 1]);
  }
  try {
    entry.call(...values.slice(0, random(10) === 0 ? random(MOST_ARGUMENTS) : undefined));
    entry.signature = signature;
    entry.accepted++;
    // A closed one's number would go to something that must not be tampered with, such as a thread's wake-up pipe.
    if (descriptors.some((fd) => addons.posix.statusFlags(fd) < 0)) {
      openDescriptors();
      refill();
    }
  } catch (error) {
    if (error.code !== 'ERR_INVALID_ARG_VALUE') throw error;
  }
}

Error.stackTraceLimit = 0;
// Descriptors are also passed as address families, so they are kept above all of those.
while (openSync('/dev/null', 'r') < 100);
for (let round = 0; round < ROUNDS; round++) {
  for (const entry of entries) {
    if (descriptors.length === 0 || random(4) === 0) openDescriptors();
    const enough = entry.accepted + ACCEPTED_PER_ROUND;
    const limit = lowestFreeDescriptor() + OPENED_PER_ROUND;
    refill();
    for (
      let calls = 0;
      calls < (entry.signature ? MOST_CALLS_PER_ROUND / 20 : MOST_CALLS_PER_ROUND) && entry.accepted < enough;
      calls++
    ) {
      const before = entry.accepted;
      attack(entry);
      if (entry.accepted > before && lowestFreeDescriptor() >= limit) break;
    }
  }
}
writeFileSync(
  'hostile.json',
  JSON.stringify(Object.fromEntries(entries.map(({ name, accepted }) => [name, accepted]))),
);
