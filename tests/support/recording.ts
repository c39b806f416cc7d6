/** Under `npm run record`, saves an engine's histories before it is stopped. */
export async function recordHistories(addressOf) {
  if (!process.env.RECORD_HISTORIES) return;
  const address = await addressOf();
  const { saveHistories } = await import('../releases/histories.ts');
  if (address) await saveHistories(address, process.env.RECORD_HISTORIES);
}
