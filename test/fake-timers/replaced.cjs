// Runs the exercise with the runtime's timers replaced: node replaced.cjs <way> <before|after>
const timers = require('node:timers');
const promises = require('node:timers/promises');
const { writeSync } = require('node:fs');
const exercise = require('./exercise.cjs');

const never = () => ({ ref() {}, unref() {} });
const NativePromise = Promise;

const WAYS = {
  'node:test'() {
    require('node:test').mock.timers.enable();
  },
  everything() {
    for (const name of ['setTimeout', 'setInterval', 'setImmediate']) {
      globalThis[name] = timers[name] = promises[name] = never;
    }
    for (const name of ['clearTimeout', 'clearInterval', 'clearImmediate']) globalThis[name] = timers[name] = never;
    promises.scheduler.wait = promises.scheduler.yield = globalThis.queueMicrotask = AbortSignal.timeout = never;
    performance.now = process.uptime = Date.now = () => 0;
    process.hrtime = Object.assign(() => [0, 0], { bigint: () => 0n });
    // Node's own modules cannot work without it, and the node backend needs those.
    const { nextTick } = process;
    process.nextTick = (...call) => /\bnode:/.test(new Error().stack.split('\n')[2]) && nextTick(...call);
  },
  Promise() {
    globalThis.Promise = new Proxy(NativePromise, {
      get: (target, key) => (calledByAnyloop() ? never : target[key]),
      construct: (target, call) => (calledByAnyloop() ? never() : new target(...call)),
    });
  },
};

function calledByAnyloop() {
  return /\bdist\b/.test(new Error().stack.split('\n')[3]);
}

const [way, when] = process.argv.slice(2);
if (when === 'before') WAYS[way]();
const loop = require('anyloop').createLoop();
if (when === 'after') WAYS[way]();
// The loop is left open, since the process must end all the same.
exercise(loop).then(() => writeSync(1, 'finished'));
