import type { VNode } from 'preact';

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem('theme') ?? 'System';
}

export function ThemePicker(): VNode {
  function choose(theme: string): void {
    localStorage.setItem('theme', theme);
    applyTheme();
    dispatchEvent(new Event('themechange'));
  }
  return (
    <label>
      Theme{' '}
      <select
        value={document.documentElement.dataset.theme}
        onChange={({ currentTarget }) => choose(currentTarget.value)}
      >
        {['System', 'Light', 'Dark'].map((theme) => (
          <option key={theme}>{theme}</option>
        ))}
      </select>
    </label>
  );
}
