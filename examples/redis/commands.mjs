// PING, GET, SET and INCR over a Map. Keys and values are latin1 strings, which hold any bytes.
import { reply } from './protocol.mjs';

const [OK, PONG] = [reply.status('OK'), reply.status('PONG')];
const isInt64 = (value) => BigInt.asIntN(64, value) === value;

function set(data, key, value) {
  data.set(key, value);
  return OK;
}

function increment(data, key) {
  const text = data.get(key) ?? '0';
  if (!/^(0|-?[1-9]\d{0,18})$/.test(text) || !isInt64(BigInt(text))) {
    return reply.error('value is not an integer or out of range');
  }
  const value = BigInt(text) + 1n;
  if (!isInt64(value)) return reply.error('increment or decrement would overflow');
  data.set(key, String(value));
  return reply.integer(value);
}

/** Each command with the numbers of arguments that it takes. */
const commands = new Map([
  ['ping', { takes: [0, 1], run: (_data, message) => (message === undefined ? PONG : reply.bulk(message)) }],
  ['get', { takes: [1], run: (data, key) => reply.bulk(data.get(key)) }],
  ['set', { takes: [2], run: set }],
  ['incr', { takes: [1], run: increment }],
]);

/** Runs one command against `data`, and gives the encoded reply. */
export function execute(data, [name, ...parameters]) {
  const command = commands.get(name.toLowerCase());
  if (!command) return reply.error(`unknown command '${name.slice(0, 128)}'`);
  if (!command.takes.includes(parameters.length)) return reply.error(`wrong number of arguments for '${name}' command`);
  return command.run(data, ...parameters);
}
