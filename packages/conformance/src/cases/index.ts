import type { Case } from '../toolkit/suite.js';
import { adopting, handingOver } from './adopting.js';
import { capabilities, wrongArguments } from './arguments.js';
import { cancelling } from './cancelling.js';
import { closing } from './closing.js';
import { datagrams } from './datagrams/index.js';
import { descriptors } from './descriptors.js';
import { asyncContext, fairness } from './fairness.js';
import { files } from './files/index.js';
import { pipeTo, sendFile } from './forwarding.js';
import { connecting, listening } from './listening.js';
import { lone } from './lone.js';
import { memory } from './memory.js';
import { metrics } from './metrics.js';
import { options, passing } from './options.js';
import { paths } from './paths.js';
import { processes } from './processes.js';
import { readiness } from './readiness.js';
import { reading } from './reading.js';
import { resets } from './resets.js';
import { serving } from './serving.js';
import { socketFiles } from './socket-files.js';
import { streams } from './streams.js';
import { systems } from './systems.js';
import { timers } from './timers.js';
import { writing } from './writing.js';

/** Every case of the kit, with what a new backend needs first at the top. */
export const cases: readonly Case[] = [
  ...capabilities,
  ...timers,
  ...listening,
  ...connecting,
  ...reading,
  ...writing,
  ...streams,
  ...closing,
  ...resets,
  ...cancelling,
  ...readiness,
  ...serving,
  ...paths,
  ...socketFiles,
  ...wrongArguments,
  ...memory,
  ...fairness,
  ...asyncContext,
  ...metrics,
  ...options,
  ...datagrams,
  ...lone,
  ...files,
  ...sendFile,
  ...pipeTo,
  ...descriptors,
  ...adopting,
  ...handingOver,
  ...passing,
  ...systems,
  ...processes,
];
