import { join } from 'node:path';
import { readPackage } from '@anyloop/native/build';

/** Where anyloop is installed. */
export const ownFolder: string = join(__dirname, '../..');

/** The version that all of anyloop's packages share. */
export const version: string = readPackage(ownFolder).version;
