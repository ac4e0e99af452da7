import { generate } from 'selfsigned';

/** A fresh self-signed certificate for one DNS name. It is its own authority, so trust it with `ca: cert`. */
export async function certificateFor(name: string): Promise<{ key: string; cert: string }> {
  const made = await generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'subjectAltName', altNames: [{ type: 2, value: name }] },
    ],
  });
  return { key: made.private, cert: made.cert };
}

export const localhost = await certificateFor('localhost');
