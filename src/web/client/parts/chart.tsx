import { BarController, BarElement, CategoryScale, Chart, LinearScale, Tooltip } from 'chart.js';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

Chart.register(BarController, BarElement, CategoryScale, LinearScale, Tooltip);

interface BarsProps {
  label: string;
  bars: [name: string, value: number][];
  format(value: number): string;
  horizontal?: boolean;
  max?: number;
}

function draw(canvas: HTMLCanvasElement, { bars, format, horizontal, max }: BarsProps): Chart {
  // The style sheet gives the canvas the theme's colours under these names.
  const { color, accentColor, outlineColor, fontFamily } = getComputedStyle(canvas);
  const ticks = { color, font: { family: fontFamily, size: 12 } };
  const names = {
    grid: { display: false },
    border: { color: outlineColor },
    ticks: { ...ticks, maxRotation: 0, autoSkip: !horizontal, autoSkipPadding: 24 },
  };
  const values = {
    max,
    beginAtZero: true,
    grid: { color: outlineColor },
    border: { display: false },
    ticks: { ...ticks, maxTicksLimit: 5, callback: (value: string | number) => format(Number(value)) },
  };
  return new Chart(canvas, {
    type: 'bar',
    data: {
      labels: bars.map(([name]) => name),
      datasets: [
        {
          data: bars.map(([, value]) => value),
          backgroundColor: accentColor,
          borderRadius: 2,
          maxBarThickness: horizontal ? 16 : 28,
        },
      ],
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: horizontal ? 'y' : 'x',
      scales: horizontal ? { x: values, y: names } : { x: names, y: values },
      plugins: { tooltip: { displayColors: false, callbacks: { label: ({ raw }) => format(raw as number) } } },
    },
  });
}

export function Bars(props: BarsProps): VNode {
  const { label, bars, format, horizontal } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const description = `${label}: ${bars.flatMap(([name, value]) => (value || horizontal ? `${name} ${format(value)}` : [])).join(', ')}`;
  useEffect(() => {
    let chart = draw(canvas.current as HTMLCanvasElement, props);
    const gone = new AbortController();
    const again = (): void => {
      chart.destroy();
      chart = draw(canvas.current as HTMLCanvasElement, props);
    };
    addEventListener('themechange', again, gone);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', again, gone);
    return () => {
      gone.abort();
      chart.destroy();
    };
  }, [description, bars.length]);
  return (
    <figure class="chart">
      <figcaption>{label}</figcaption>
      <div style={{ height: `${horizontal ? bars.length * 30 + 36 : 190}px` }}>
        <canvas ref={canvas} role="img" aria-label={description} />
      </div>
    </figure>
  );
}
