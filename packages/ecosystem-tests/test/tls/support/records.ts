// Just enough of TLS 1.3 (RFC 8446), with TLS_AES_128_GCM_SHA256, to say what no library will.
import {
  createCipheriv,
  createDecipheriv,
  createHash,
  createHmac,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  sign,
  X509Certificate,
} from 'node:crypto';
import { lengthPrefixed, type Socket } from 'anyloop';

const [CHANGE_CIPHER_SPEC, HANDSHAKE, APPLICATION_DATA] = [20, 22, 23];
const [CLIENT_HELLO, CERTIFICATE, CERTIFICATE_VERIFY, FINISHED, MESSAGE_HASH] = [1, 11, 15, 20, 254];
const [SERVER_NAME, GROUPS, SIGNATURES, VERSIONS, KEY_SHARE] = [0, 10, 13, 43, 51];
const [HEADER_SIZE, TAG_SIZE, KEY_SHARE_SIZE] = [5, 16, 32];

const hex = (digits: string) => Buffer.from(digits, 'hex');
const [TLS_1_2, TLS_1_3, CIPHER, X25519, ECDSA_P256] = [
  hex('0303'),
  hex('0304'),
  hex('1301'),
  hex('001d'),
  hex('0403'),
];
const ZEROS = Buffer.alloc(32);

/** The parts, after their length in `size` bytes. */
export function vector(size: number, ...parts: Buffer[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(size), ...parts]);
  bytes.writeUIntBE(bytes.length - size, 0, size);
  return bytes;
}

/** A handshake message. */
export const message = (type: number, ...parts: Buffer[]) => Buffer.concat([Buffer.of(type), vector(3, ...parts)]);
const record = (type: number, body: Buffer) => Buffer.concat([Buffer.of(type), TLS_1_2, vector(2, body)]);
const extension = (type: number, body: Buffer) => Buffer.concat([Buffer.of(0, type), vector(2, body)]);

const hash = (...parts: Buffer[]) => createHash('sha256').update(Buffer.concat(parts)).digest();
const hmac = (key: Buffer, ...parts: Buffer[]) => createHmac('sha256', key).update(Buffer.concat(parts)).digest();

/** HKDF-Expand-Label, for no more than one block. */
function expand(secret: Buffer, label: string, length: number, context: Buffer = Buffer.alloc(0)): Buffer {
  const info = [Buffer.of(0, length), vector(1, Buffer.from(`tls13 ${label}`)), vector(1, context)];
  return hmac(secret, ...info, Buffer.of(1)).subarray(0, length);
}

/** Reads one whole record. */
export async function nextRecord(socket: Socket): Promise<Buffer> {
  const found = await socket.readFrame(lengthPrefixed({ offset: 3, size: 2 }));
  if (found === null) throw new Error('The stream has ended');
  return found;
}

/** The records that go one way under one traffic secret. */
export class Direction {
  #sequence = 0;

  constructor(readonly secret: Buffer) {}

  seal(type: number, content: Buffer): Buffer {
    const cipher = createCipheriv('aes-128-gcm', ...this.#nextKeyAndNonce());
    const header = record(APPLICATION_DATA, Buffer.alloc(content.length + 1 + TAG_SIZE)).subarray(0, HEADER_SIZE);
    const body = cipher.setAAD(header).update(Buffer.concat([content, Buffer.of(type)]));
    return Buffer.concat([header, body, cipher.final(), cipher.getAuthTag()]);
  }

  /** The content of a record that has no padding. Its tag is not checked. */
  open(sealed: Buffer): Buffer {
    const decipher = createDecipheriv('aes-128-gcm', ...this.#nextKeyAndNonce());
    return decipher.update(sealed.subarray(HEADER_SIZE, -TAG_SIZE - 1));
  }

  #nextKeyAndNonce(): [Buffer, Buffer] {
    const nonce = expand(this.secret, 'iv', 12);
    nonce.writeInt32BE(nonce.readInt32BE(8) ^ this.#sequence++, 8);
    return [expand(this.secret, 'key', 16), nonce];
  }
}

function clientHello(name: string, ...keyShare: Buffer[]): Buffer {
  const extensions = vector(
    2,
    extension(SERVER_NAME, vector(2, Buffer.of(0), vector(2, Buffer.from(name)))),
    extension(GROUPS, vector(2, X25519)),
    extension(SIGNATURES, vector(2, ECDSA_P256)),
    extension(VERSIONS, vector(1, TLS_1_3)),
    extension(KEY_SHARE, vector(2, ...keyShare)),
  );
  return message(CLIENT_HELLO, TLS_1_2, ZEROS, vector(1), vector(2, CIPHER), vector(1, Buffer.of(0)), extensions);
}

/**
 * A client's handshake with a server that asks for a certificate. The first hello has no key, so the server asks for a
 * second, and each has its own name. It believes whatever the server says, and expects one message in each record.
 */
export async function shakeHandsTwice(
  socket: Socket,
  [firstName, secondName]: [string, string],
  identity: { key: string; cert: string },
): Promise<void> {
  const next = async (): Promise<Buffer> => {
    const found = await nextRecord(socket);
    return found[0] === CHANGE_CIPHER_SPEC ? next() : found;
  };
  const answerTo = async (hello: Buffer): Promise<Buffer> => {
    await socket.write(record(HANDSHAKE, hello));
    return (await next()).subarray(HEADER_SIZE);
  };
  const own = generateKeyPairSync('x25519');
  const ownKey = own.publicKey.export({ type: 'spki', format: 'der' });
  const first = clientHello(firstName);
  const second = clientHello(secondName, X25519, vector(2, ownKey.subarray(-KEY_SHARE_SIZE)));
  const [retryRequest, serverHello] = [await answerTo(first), await answerTo(second)];
  const transcript: Buffer[] = [message(MESSAGE_HASH, hash(first)), retryRequest, second, serverHello];

  // OpenSSL puts its key share last.
  const key = Buffer.concat([ownKey.subarray(0, -KEY_SHARE_SIZE), serverHello.subarray(-KEY_SHARE_SIZE)]);
  const shared = diffieHellman({ ...own, publicKey: createPublicKey({ key, type: 'spki', format: 'der' }) });
  const secret = hmac(expand(hmac(ZEROS, ZEROS), 'derived', 32, hash()), shared);
  const incoming = new Direction(expand(secret, 's hs traffic', 32, hash(...transcript)));
  const outgoing = new Direction(expand(secret, 'c hs traffic', 32, hash(...transcript)));
  while (transcript.at(-1)?.[0] !== FINISHED) transcript.push(incoming.open(await next()));

  const flight: Buffer[] = [];
  const add = (type: number, ...parts: Buffer[]): void => {
    const added = message(type, ...parts);
    transcript.push(added);
    flight.push(outgoing.seal(HANDSHAKE, added));
  };
  add(CERTIFICATE, vector(1), vector(3, vector(3, new X509Certificate(identity.cert).raw), vector(2)));
  const purpose = Buffer.from(`${' '.repeat(64)}TLS 1.3, client CertificateVerify\0`);
  const signature = sign('sha256', Buffer.concat([purpose, hash(...transcript)]), identity.key);
  add(CERTIFICATE_VERIFY, ECDSA_P256, vector(2, signature));
  add(FINISHED, hmac(expand(outgoing.secret, 'finished', 32), hash(...transcript)));
  await socket.write(flight);
}
