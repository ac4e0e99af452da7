// Makes each server of a test listen through `attach`. A server that fails to, or that brings a handle, stays Node's.
const { Server } = require('node:net');
const { defaultLoop } = require('../../packages/anyloop/dist/index.js');
const { attach } = require('../../packages/anyloop/dist/node/index.js');
const { listenNow } = require('../../packages/core/dist/index.js');

const listen = Server.prototype._listen2;
Server.prototype._listen2 = function (address, port, family, backlog, fd, flags) {
  const isClustered = Object.keys(require('node:cluster').workers ?? {}).length > 0;
  if (!this._handle && fd === undefined && !isClustered) {
    const tcp = {
      host: address ?? '::',
      port,
      noDelay: this.noDelay,
      ipv6Only: Boolean(flags & 1),
      reusePort: Boolean(flags & 2),
    };
    try {
      return void attach(listenNow(defaultLoop(), family === -1 ? { path: address } : tcp), this);
    } catch {}
  }
  listen.call(this, address, port, family, backlog, fd, flags);
};
