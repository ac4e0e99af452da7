// The entry point of the child processes and worker threads that cases start.
import { writeSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { throwLater } from '@anyloop/core';
import './cases/index.js';
import './soak/server.js';
import { loadSubject } from './runner/subject.js';
import { Context } from './toolkit/context.js';
import { type Assignment, findProgram, type Report } from './toolkit/guests.js';

const { backend, program, input }: Assignment = workerData ?? JSON.parse(process.env.ANYLOOP_CONFORMANCE_GUEST ?? '');
const report: Report = (message) =>
  parentPort ? parentPort.postMessage(message) : writeSync(1, `${JSON.stringify({ message })}\n`);

const subject = loadSubject(backend);
subject
  .aroundCase((openLoop) => findProgram(program).main(new Context(openLoop, subject), input, report))
  .catch(throwLater);
