import { fileGuarantees } from './guarantees.js';
import { filePaths } from './paths.js';
import { fileReading } from './reading.js';
import { fileWriting } from './writing.js';

/** The cases on files. */
export const files = [...filePaths, ...fileReading, ...fileWriting, ...fileGuarantees];
