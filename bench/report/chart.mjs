// The chart: for each workload, each peer's cost as a multiple of anyloop's.
import { init } from 'echarts';

const PEERS = [
  { peer: 'c', name: 'C', color: '#333333', symbol: 'diamond' },
  { peer: 'bun', name: 'Bun', color: '#d55e00', symbol: 'triangle' },
  { peer: 'deno', name: 'Deno', color: '#0072b2', symbol: 'rect' },
  { peer: 'node26', name: 'Node 26', color: '#009e73', symbol: 'circle' },
];
const [WIDTH, LABELS, GAP, TOP, BOTTOM, ROW] = [1040, 350, 48, 96, 60, 24];

/** An SVG with a row for each of the workloads, and a panel for each `{ title, advantage(workload, peer) }`. */
export function chart(rows, panels) {
  const panelWidth = (WIDTH - LABELS) / panels.length - GAP;
  const left = (index) => LABELS + index * (panelWidth + GAP);
  const points = (advantage, peer) =>
    rows.map(({ name }, row) => [advantage(name, peer), row]).filter(([ratio]) => ratio > 0);
  const powers = panels
    .flatMap(({ advantage }) => PEERS.flatMap(({ peer }) => points(advantage, peer)))
    .map(([x]) => Math.log2(x));
  const range = { min: 2 ** Math.floor(Math.min(-1, ...powers)), max: 2 ** Math.ceil(Math.max(1, ...powers)) };
  const parity = { symbol: 'none', label: { show: false }, lineStyle: { color: '#333', type: 'solid' } };

  const canvas = init(null, null, {
    renderer: 'svg',
    ssr: true,
    width: WIDTH,
    height: TOP + rows.length * ROW + BOTTOM,
  });
  canvas.setOption({
    animation: false,
    backgroundColor: '#fff',
    title: [
      { text: "A peer's CPU per operation (or memory) as a multiple of anyloop's", left: 'center', top: 4 },
      ...panels.map(({ title }, index) => ({
        text: title,
        textStyle: { fontSize: 13 },
        textAlign: 'center',
        left: left(index) + panelWidth / 2,
        top: TOP - 28,
      })),
    ],
    legend: { top: 40, itemWidth: 11, itemHeight: 11, itemGap: 28 },
    grid: panels.map((_, index) => ({ left: left(index), width: panelWidth, top: TOP, bottom: BOTTOM })),
    xAxis: panels.map((_, gridIndex) => ({
      gridIndex,
      type: 'log',
      logBase: 2,
      ...range,
      axisLabel: { formatter: '{value}×', hideOverlap: true },
      name: 'Right of the line, anyloop is cheaper',
      nameLocation: 'middle',
      nameGap: 30,
    })),
    yAxis: panels.map((_, gridIndex) => ({
      gridIndex,
      type: 'category',
      inverse: true,
      data: rows.map(({ title }) => title.replaceAll('`', '')),
      axisLabel: { show: gridIndex === 0, interval: 0 },
      axisLine: { show: false },
      splitArea: { show: true, interval: 0, areaStyle: { color: ['#fff0', '#0000000d'] } },
    })),
    series: panels.flatMap(({ advantage }, index) =>
      PEERS.map(({ peer, ...style }) => ({
        ...style,
        type: 'scatter',
        symbolSize: 9,
        xAxisIndex: index,
        yAxisIndex: index,
        data: points(advantage, peer),
        markLine: { ...parity, data: [{ xAxis: 1 }] },
      })),
    ),
  });
  const svg = canvas.renderToSVGString();
  canvas.dispose();
  return svg;
}
