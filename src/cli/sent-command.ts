// The program that a worker runs for a command that another host has sent. The command comes on standard input.
import('./handlers/index.ts').then(({ run }) => run('sentCommand', {}, []));
