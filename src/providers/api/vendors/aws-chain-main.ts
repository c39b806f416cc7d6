import { fromNodeProviderChain } from '@aws-sdk/credential-providers';

// A process of its own, which prints the credentials that AWS's usual chain finds in its environment.
try {
  console.log(JSON.stringify(await fromNodeProviderChain()()));
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
