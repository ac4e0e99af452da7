export * from '@anyloop/backend-sim';
