// OpenSSL's errors, with the codes that node:tls gives them.
import { renegotiationError, tlsError } from '../engine.js';
import { addon, type ConnectionId } from './addon.js';

/** By OpenSSL's `X509_V_ERR_` number. Node calls all the others `UNSPECIFIED`. */
const VERIFY_CODES: Record<number, string> = {
  2: 'UNABLE_TO_GET_ISSUER_CERT',
  3: 'UNABLE_TO_GET_CRL',
  4: 'UNABLE_TO_DECRYPT_CERT_SIGNATURE',
  5: 'UNABLE_TO_DECRYPT_CRL_SIGNATURE',
  6: 'UNABLE_TO_DECODE_ISSUER_PUBLIC_KEY',
  7: 'CERT_SIGNATURE_FAILURE',
  8: 'CRL_SIGNATURE_FAILURE',
  9: 'CERT_NOT_YET_VALID',
  10: 'CERT_HAS_EXPIRED',
  11: 'CRL_NOT_YET_VALID',
  12: 'CRL_HAS_EXPIRED',
  13: 'ERROR_IN_CERT_NOT_BEFORE_FIELD',
  14: 'ERROR_IN_CERT_NOT_AFTER_FIELD',
  15: 'ERROR_IN_CRL_LAST_UPDATE_FIELD',
  16: 'ERROR_IN_CRL_NEXT_UPDATE_FIELD',
  17: 'OUT_OF_MEM',
  18: 'DEPTH_ZERO_SELF_SIGNED_CERT',
  19: 'SELF_SIGNED_CERT_IN_CHAIN',
  20: 'UNABLE_TO_GET_ISSUER_CERT_LOCALLY',
  21: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  22: 'CERT_CHAIN_TOO_LONG',
  23: 'CERT_REVOKED',
  25: 'PATH_LENGTH_EXCEEDED',
  26: 'INVALID_PURPOSE',
  27: 'CERT_UNTRUSTED',
  28: 'CERT_REJECTED',
  62: 'HOSTNAME_MISMATCH',
  79: 'INVALID_CA',
};

/** What is wrong with the peer's chain of certificates, if anything is. */
export function chainError(id: ConnectionId): Error | undefined {
  const result = addon.verifyResult(id);
  return result === 0 ? undefined : tlsError(VERIFY_CODES[result] ?? 'UNSPECIFIED', addon.verifyMessage(result));
}

/** Why a connection has failed. */
export function failureOf(id: ConnectionId): Error {
  if (addon.refusedRenegotiation(id)) return renegotiationError();
  const text = addon.failure(id) || 'error::SSL routines::internal error';
  const [, , library, , reason = ''] = text.split(':');
  return Object.assign(tlsError(`ERR_SSL_${reason.toUpperCase().replaceAll(' ', '_')}`, text), { library, reason });
}
