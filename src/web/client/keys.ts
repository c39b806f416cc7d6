/** `/` goes to the search field, and `j` and `k` to the next and the previous row. No key decides anything. */
export function onKey(event: KeyboardEvent, route: (url: string) => void): void {
  const target = event.target as HTMLElement;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches('input, textarea, select')) return;
  if (event.key === '/') {
    event.preventDefault();
    const search = document.querySelector<HTMLElement>('input[type=search]');
    if (search) search.focus();
    else route('/ideas#search');
  }
  if (event.key === 'j' || event.key === 'k') {
    const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
    const at = rows.findIndex((row) => row.closest('li, tr, details')?.contains(target));
    rows[Math.max(0, at + (event.key === 'j' ? 1 : -1))]?.focus();
  }
}
