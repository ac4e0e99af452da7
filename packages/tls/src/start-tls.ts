import type { ConnectionOptions, TlsOptions } from 'node:tls';
import {
  addLayer,
  blamePeerOf,
  checkKeys,
  checkSocket,
  hostNames,
  type LayerContext,
  type Options,
  type Socket,
  systemError,
} from '@anyloop/core';
import { type Choice, chooseEngine } from './choice.js';
import type { Details } from './details.js';
import { TlsLayer } from './layer.js';
import { clientSettings, serverSettings } from './settings.js';
import type { ClientTlsOptions, SecureSocket, ServerTlsOptions } from './types.js';

/** As for `tls.createServer`. A client gets the same, so that a silent peer cannot hold either side for ever. */
const HANDSHAKE_TIMEOUT = 120_000;

type AllOptions = (ClientTlsOptions | ServerTlsOptions) & Options & Pick<TlsOptions, 'handshakeTimeout'>;

function peerNameOf(socket: Socket): string | undefined {
  const address = socket.remoteAddress;
  return hostNames.get(socket) ?? ('host' in address ? address.host : undefined);
}

/** What `anyloop` exports under this name, and describes. */
export async function startTls(socket: Socket, tlsOptions: AllOptions = {}, options?: Options): Promise<SecureSocket> {
  checkSocket(socket);
  const { signal = tlsOptions?.signal, timeout = tlsOptions?.timeout, ref = tlsOptions?.ref } = options ?? {};
  const waiting = { signal, timeout: timeout ?? (tlsOptions?.handshakeTimeout || HANDSHAKE_TIMEOUT), ref };
  const peerHasLeft = () =>
    systemError('ECONNRESET', 'startTls', socket.remoteAddress, 'the peer left during the handshake');
  const blame = (error: Error = peerHasLeft()) => blamePeerOf(error, socket);
  let choice: Choice | undefined;
  let layer: TlsLayer | undefined;
  try {
    // A TLS option in the wrong argument, such as `requestCert`, must not be lost in silence.
    if (options) checkKeys('options', options, ['signal', 'timeout', 'ref']);
    const settings = tlsOptions?.isServer
      ? serverSettings(tlsOptions)
      : clientSettings(tlsOptions as ConnectionOptions, peerNameOf(socket));
    choice = chooseEngine(settings);
    const { engine, name } = choice;
    const create = (context: LayerContext) => {
      layer = new TlsLayer(context, engine, { name, settings, blame });
      return layer;
    };
    const secure = await addLayer(socket, create, 'startTls', waiting);
    return Object.assign(secure, { tls: layer?.details as Details });
  } catch (error) {
    choice?.engine.close();
    layer?.abandon();
    // Unlike a reset, a close lets the peer read the alert that says what was wrong.
    socket.close({ ref: false }).catch(() => {});
    throw error;
  }
}
