// `fetch` is undici, which has one pool of connections and one coarse clock for the whole process.
import { Duplex } from 'node:stream';
import { clearTimeout, setTimeout } from 'node:timers';
import { setImmediate } from '@anyloop/core';
import { type Patches, symbolOf } from '@anyloop/node-net';
import { currentProgram, type Program } from './program.js';

/** Where every copy of undici keeps the global dispatcher, for the newer handler interface and for the older. */
const [NEWER, OLDER] = [2, 1].map((version) => Symbol.for(`undici.globalDispatcher.${version}`)) as [symbol, symbol];

interface Dispatcher {
  request?(options: object): Promise<unknown>;
  destroy(): Promise<void>;
}
type DispatcherClass = new (options?: object) => Dispatcher;

/** A timer on undici's own clock. */
interface FastTimer {
  _idleTimeout: number;
  _timerArg: unknown;
  _onTimeout(argument: unknown): void;
  refresh(): void;
  clear(): void;
}

const globals = globalThis as unknown as Record<symbol, Dispatcher | undefined>;
/** For each copy's `Agent` class, the prototype of that copy's timers. */
const copies = new Map<unknown, Promise<FastTimer | undefined>>();

/** Makes one request in memory. That compiles the HTTP parser, which takes real time, and shows one of the timers. */
async function warmUp(Agent: DispatcherClass): Promise<FastTimer | undefined> {
  let timer: object | undefined;
  const respond = () => {
    timer ??= Reflect.get(socket, symbolOf(socket, 'parser') ?? '')?.timeout;
    socket.push('HTTP/1.1 204 No Content\r\n\r\n');
  };
  const socket: Duplex = new Duplex({ read() {}, write: () => setImmediate(respond) });
  const connect = (_options: object, done: (error: null, socket: Duplex) => void) =>
    setImmediate(() => done(null, socket));
  const dispatcher = new Agent({ connect });
  const origin = 'http://localhost';
  await (dispatcher.request?.({ origin, path: '/', method: 'GET' }) ?? fetch(origin, { dispatcher } as object));
  await dispatcher.destroy();
  return timer && '_timerArg' in timer ? Object.getPrototypeOf(timer) : undefined;
}

/** Gets Node's own undici, and each that the process has loaded, ready. Gives the prototypes of their timers. */
export async function prepareUndici(): Promise<FastTimer[]> {
  // Asking for one of its classes loads Node's.
  Reflect.get(globalThis, 'Response');
  const loaded = Object.keys(require.cache).filter((path) => /[\\/]undici[\\/]index\.js$/.test(path));
  const classes = [
    ...loaded.map((path) => require.cache[path]?.exports.Agent),
    (globals[NEWER] ?? globals[OLDER])?.constructor,
  ];
  for (const Agent of classes) {
    // A copy that cannot be warmed up is named when a program first uses its timers.
    if (Agent?.name === 'Agent' && !copies.has(Agent))
      copies.set(
        Agent,
        warmUp(Agent).catch(() => undefined),
      );
  }
  return (await Promise.all(copies.values())).filter((prototype) => prototype !== undefined);
}

/** Makes a program's timers ordinary ones, which belong to its host. */
export function patchFastTimers(patches: Patches, prototype: FastTimer): void {
  const ordinary = new WeakMap<FastTimer, NodeJS.Timeout>();
  patches.replace(prototype, 'refresh', (refresh) => {
    return function (this: FastTimer) {
      if (ordinary.get(this)?.refresh()) return;
      if (!currentProgram()) return refresh.call(this);
      ordinary.set(this, setTimeout(() => this._onTimeout(this._timerArg), this._idleTimeout).unref());
    };
  });
  patches.replace(prototype, 'clear', (clear) => {
    return function (this: FastTimer) {
      clearTimeout(ordinary.get(this));
      if (!ordinary.delete(this)) clear.call(this);
    };
  });
}

/** One of the global dispatchers, which stands for another in each program. */
class GlobalDispatcher {
  readonly #key: symbol;
  readonly #own = new WeakMap<Program, Dispatcher>();
  readonly #router: Dispatcher;
  #real: Dispatcher;

  constructor(key: symbol, real: Dispatcher) {
    this.#key = key;
    this.#real = real;
    this.#router = new Proxy(real, {
      get: (_real, name) => {
        const dispatcher = this.#for(currentProgram());
        const value = Reflect.get(dispatcher, name);
        return typeof value === 'function' && name !== 'constructor' ? value.bind(dispatcher) : value;
      },
    });
    globals[key] = this.#router;
  }

  /** `setGlobalDispatcher` cannot be intercepted, so what it has set is moved to its caller before other code runs. */
  noticeChange(caller: Program | undefined): void {
    const found = globals[this.#key] as Dispatcher;
    if (found === this.#router) return;
    if (caller) this.#own.set(caller, found);
    else this.#real = found;
    globals[this.#key] = this.#router;
  }

  restore(): void {
    globals[this.#key] = this.#real;
  }

  #for(program: Program | undefined): Dispatcher {
    if (!program) return this.#real;
    if (!this.#own.has(program)) this.#own.set(program, this.#copyFor(program));
    return this.#own.get(program) as Dispatcher;
  }

  #copyFor(program: Program): Dispatcher {
    const real = this.#real;
    const Class = real.constructor as DispatcherClass;
    if (Class.name === 'Agent') return new Class(Reflect.get(real, symbolOf(real, 'options') ?? ''));
    if (Class.name === 'Dispatcher1Wrapper') return new Class(globals[NEWER]);
    throw program.escape(
      `a global ${Class.name} that all hosts would share`,
      'Call setGlobalDispatcher inside sim.run.',
    );
  }
}

/** Gives each program its own global dispatcher. Gives a function to call whenever other code is about to run. */
export function patchFetch(patches: Patches): () => void {
  const dispatchers = [NEWER, OLDER].flatMap((key) => (globals[key] ? new GlobalDispatcher(key, globals[key]) : []));
  let previous: Program | undefined;
  const noticeChanges = () => {
    for (const dispatcher of dispatchers) dispatcher.noticeChange(previous);
    previous = currentProgram();
  };
  patches.onUndo(() => {
    noticeChanges();
    for (const dispatcher of dispatchers) dispatcher.restore();
  });
  // The garbage collector cancels a response whose body was never read, at a moment that no seed decides.
  patches.replace(globalThis, 'fetch', (realFetch) => (...args) => {
    const response = realFetch(...args);
    currentProgram()?.cleanUps.add(() => response);
    return response;
  });
  return noticeChanges;
}
