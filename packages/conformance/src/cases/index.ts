import type { Case } from '../toolkit/suite.js';
import { adopting, handingOver } from './adopting.js';
import { capabilities, wrongArguments } from './arguments.js';
import { busy } from './busy.js';
import { cancelling } from './cancelling.js';
import { closing } from './closing.js';
import { datagrams } from './datagrams/index.js';
import { deadlines, readTimeouts, stacks } from './deadlines.js';
import { delivery } from './delivery.js';
import { descriptors } from './descriptors.js';
import { exiting } from './exiting.js';
import { asyncContext, fairness } from './fairness.js';
import { files } from './files/index.js';
import { pipeTo, sendFile } from './forwarding.js';
import { frames } from './frames.js';
import { inheriting } from './inheriting.js';
import { limits } from './limits.js';
import { connecting, listening } from './listening.js';
import { memory } from './memory.js';
import { metrics } from './metrics.js';
import { options, passing } from './options.js';
import { ownership } from './ownership.js';
import { paths } from './paths.js';
import { processes } from './processes.js';
import { readiness } from './readiness.js';
import { reading } from './reading.js';
import { resets } from './resets.js';
import { serving } from './serving.js';
import { socketFiles } from './socket-files.js';
import { stopping } from './stopping.js';
import { streams } from './streams.js';
import { systems } from './systems.js';
import { timeouts } from './timeouts.js';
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
  ...frames,
  ...streams,
  ...closing,
  ...resets,
  ...delivery,
  ...cancelling,
  ...deadlines,
  ...readTimeouts,
  ...stacks,
  ...readiness,
  ...serving,
  ...stopping,
  ...paths,
  ...socketFiles,
  ...wrongArguments,
  ...memory,
  ...ownership,
  ...limits,
  ...timeouts,
  ...fairness,
  ...asyncContext,
  ...metrics,
  ...options,
  ...datagrams,
  ...busy,
  ...files,
  ...sendFile,
  ...pipeTo,
  ...descriptors,
  ...adopting,
  ...handingOver,
  ...inheriting,
  ...passing,
  ...systems,
  ...processes,
  ...exiting,
];
