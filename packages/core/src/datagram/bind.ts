import type { Address } from '../api/common.js';
import type { BindOptions, DatagramOptions, DatagramSocket } from '../api/datagram.js';
import type { Engine } from '../engine/engine.js';
import { Operation } from '../engine/operation.js';
import { argumentError, orThrow } from '../errors.js';
import { checkAccess } from '../net/access.js';
import { isIpLiteral, resolveName } from '../resolve.js';
import type { BindSettings, DatagramSystem } from '../seam/datagrams.js';
import { addressFrom, checkFlag, checkInteger, spellChecker } from '../validate.js';
import { familyOf, peerAt, reachable } from './addresses.js';
import { SETTING_NAMES, settingsFrom } from './settings.js';
import { BoundSocket } from './socket.js';

const checkSpelling = spellChecker(['remote', 'reusePort', 'reuseAddress', 'ipv6Only', ...SETTING_NAMES]);

async function candidatesFor(engine: Engine, address: Address): Promise<Address[]> {
  return 'path' in address || isIpLiteral(address.host) ? [address] : resolveName(engine, address);
}

/** Resolves both ends, to one family if they have one in common. */
async function resolveEnds(engine: Engine, local: Address, remote: Address | undefined): Promise<[Address, Address?]> {
  const locals = await candidatesFor(engine, local);
  if (remote === undefined) return [locals[0] as Address];
  const remotes = await candidatesFor(engine, remote);
  const matching = locals.find((each) => remotes.some((other) => familyOf(other) === familyOf(each)));
  const chosen = matching ?? (locals[0] as Address);
  return [chosen, peerAt(chosen, reachable(familyOf(chosen), remotes, 'connect'))];
}

async function open(
  engine: Engine,
  [local, remote]: [Address, Address?],
  sharing: BindSettings,
  settings: DatagramOptions,
) {
  const calls = engine.driver.datagrams as DatagramSystem;
  const handle = orThrow(await calls.bind(local, sharing), 'bind', local);
  try {
    orThrow(calls.configure(handle, settings), 'setsockopt', local);
    if (remote) orThrow(await calls.connect(handle, remote), 'connect', remote);
    const address = orThrow<Address>(engine.system.localAddress(handle), 'getsockname', local);
    return new BoundSocket(engine, calls, handle, address, remote);
  } catch (error) {
    await engine.system.close(handle);
    throw error;
  }
}

function remoteFrom(local: Address, given: Address): Address {
  const remote = addressFrom('remote', given);
  if ('path' in remote !== 'path' in local) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'remote', 'path' in local ? '{ path }' : '{ host, port }', given);
  }
  if ('port' in remote) checkInteger('remote.port', remote.port, 1, 65_535);
  return remote;
}

/** `loop.bind`. */
export async function bind(engine: Engine, options: BindOptions): Promise<DatagramSocket> {
  const local = addressFrom('options', options);
  checkSpelling('options', options);
  const remote = options.remote === undefined ? undefined : remoteFrom(local, options.remote);
  const { reusePort = false, reuseAddress = false, ipv6Only = false } = options;
  const sharing = { reusePort, reuseAddress, ipv6Only };
  for (const [name, value] of Object.entries(sharing)) checkFlag(name, value);
  engine.require('datagrams', 'bind');
  if ('path' in local) engine.require('unixDatagrams', 'bind');
  for (const end of [local, remote]) checkAccess(engine, 'bind', end);
  if (reusePort) engine.require('reusePort', 'bind');
  const settings = settingsFrom(engine, familyOf(local), options);

  const operation = new Operation<DatagramSocket>(engine, 'bind', local);
  const opening = resolveEnds(engine, local, remote).then((ends) => open(engine, ends, sharing, settings));
  return operation.settleWith(opening, (late) => late.close());
}
