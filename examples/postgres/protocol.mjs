// The messages of PostgreSQL's protocol, version 3. There is no I/O here.
import { lengthPrefixed } from 'anyloop';

/** A message is a type byte and a length that counts itself. One row may be as long as the server allows. */
export const messages = lengthPrefixed({ offset: 1, size: 4, adjust: -4, maxLength: Infinity });

/** Where a message's content starts. */
export const BODY = 5;

export const typeOf = (message) => String.fromCharCode(message[0]);

const PROTOCOL_VERSION = 0x3_0000;
const [CANCEL_CODE, TLS_CODE] = [80_877_102, 80_877_103];

const int16 = (value) => ({ length: 2, value });
const int32 = (value) => ({ length: 4, value });
const sizeOf = (field) => (typeof field === 'string' ? Buffer.byteLength(field) : field.length);

function text(value) {
  // The server would take whatever follows a zero byte for the next field.
  if (value.includes('\0')) throw new TypeError('PostgreSQL takes no zero byte in a name or a statement');
  return `${value}\0`;
}

/** A field is a string, bytes or an integer. The messages that open a connection have the type ''. */
export function encode(type, fields = []) {
  const length = fields.reduce((sum, field) => sum + sizeOf(field), 4);
  const message = Buffer.allocUnsafe(type.length + length);
  if (type) message[0] = type.charCodeAt(0);
  let at = message.writeUInt32BE(length, type.length);
  for (const field of fields) {
    if (typeof field === 'string') message.write(field, at);
    else if (field instanceof Uint8Array) message.set(field, at);
    else message.writeUIntBE(field.value, at, field.length);
    at += sizeOf(field);
  }
  return message;
}

export const TLS_REQUEST = encode('', [int32(TLS_CODE)]);
export const TERMINATE = encode('X');
export const cancelRequest = (key) => encode('', [int32(CANCEL_CODE), key]);
export const saslStart = (mechanism, first) => encode('p', [text(mechanism), int32(sizeOf(first)), first]);
export const saslResponse = (response) => encode('p', [response]);

export function startup(user, database) {
  const settings = ['user', user, 'database', database, 'client_encoding', 'UTF8', ''];
  return encode('', [int32(PROTOCOL_VERSION), ...settings.map(text)]);
}

const [NONE, TEXT, BINARY, NULL] = [int16(0), int16(0), int16(1), int32(0xffff_ffff)];
/** The empty name of a statement or a portal that lasts for one query. */
const UNNAMED = { length: 1, value: 0 };
const DESCRIBE_EXECUTE_SYNC = Buffer.concat([
  encode('D', ['P', UNNAMED]),
  encode('E', [UNNAMED, int32(0)]),
  encode('S'),
]);

function parameter(value) {
  if (typeof value !== 'object') return String(value);
  if (value instanceof Uint8Array) return value;
  return value instanceof Date ? value.toISOString() : JSON.stringify(value);
}

/** The messages that run one statement. Its values travel apart from its text, so they are never taken for SQL. */
export function query(statement, values) {
  const bind = [UNNAMED, UNNAMED, int16(values.length)];
  for (const value of values) bind.push(value instanceof Uint8Array ? BINARY : TEXT);
  bind.push(int16(values.length));
  for (const value of values) {
    const field = value === null || value === undefined ? undefined : parameter(value);
    if (field === undefined) bind.push(NULL);
    else bind.push(int32(sizeOf(field)), field);
  }
  bind.push(NONE);
  return [encode('P', [UNNAMED, text(statement), NONE]), encode('B', bind), DESCRIBE_EXECUTE_SYNC];
}

/** By the type's number in pg_type. Every other type stays text. */
const PARSERS = {
  16: (value) => value === 't',
  17: (value) => Buffer.from(value.slice(2), 'hex'),
  20: BigInt,
  21: Number,
  23: Number,
  114: JSON.parse,
  700: Number,
  701: Number,
  3802: JSON.parse,
};

/** Given a RowDescription, makes the function that decodes each DataRow after it. */
export function rowDecoder(description) {
  const columns = [];
  for (let at = BODY + 2; at < description.length; ) {
    const end = description.indexOf(0, at);
    if (end < 0) throw new Error('The server sent a column name without an end');
    const name = description.toString('utf8', at, end);
    if (name === '__proto__') throw new Error('A column cannot be named __proto__');
    columns.push({ name, parse: PARSERS[description.readUInt32BE(end + 7)] });
    at = end + 19;
  }
  return (message) => {
    const row = {};
    let at = BODY + 2;
    for (const { name, parse = String } of columns) {
      const length = message.readInt32BE(at);
      at += 4;
      row[name] = length < 0 ? null : parse(message.toString('utf8', at, at + length));
      at += Math.max(length, 0);
    }
    return row;
  };
}

/** An ErrorResponse. `code` is its SQLSTATE. */
export class ServerError extends Error {
  name = 'ServerError';

  constructor(message) {
    const fields = message.toString('utf8', BODY).split('\0');
    const field = (letter) => fields.find((each) => each[0] === letter)?.slice(1);
    super(field('M'));
    Object.assign(this, { code: field('C'), severity: field('V'), detail: field('D') });
  }
}
