// Samples become figures, and figures become the lines of the report, each judged against its target.

function quantile(sorted, fraction) {
  const place = (sorted.length - 1) * fraction;
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

export const rounded = (value) => String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

/** The median and the 10th and 90th percentiles of `values`. */
export function figure(name, values, unit = "ms") {
  if (!values.length || !values.every(Number.isFinite)) throw new Error(`bad samples for ${name}: ${values}`);
  const sorted = values.toSorted((a, b) => a - b);
  const [low, median, high] = [0.1, 0.5, 0.9].map((fraction) => quantile(sorted, fraction));
  return { name, unit, median, low, high, values };
}

/** A figure of one field of the samples. One of wall time carries the median CPU times along. */
export function figureOf(name, samples, field = "wall") {
  const of = (key) =>
    figure(
      name,
      samples.flatMap((sample) => sample[key]),
    );
  if (field !== "wall" || !("cpu" in samples[0])) return of(field);
  const parts = ["cpu", "hostCpu", "shimCpu", "runtimeCpu"].map((key) => [key, of(key).median]);
  return { ...of(field), ...Object.fromEntries(parts) };
}

// A target turns our median, and the other figure's, into a result and a verdict.
export const compared = (ours, theirs) => ({ result: `${rounded(theirs / ours)}× the speed` });

export const timesAsFast = (factor) => (ours, theirs) => ({
  ...compared(ours, theirs),
  target: factor === 1 ? "no slower" : `≥ ${factor}×`,
  met: theirs / ours >= factor,
});

export const timesAtMost = (factor) => (ours, theirs) => ({
  result: `${rounded(ours / theirs)}× as much`,
  target: `≤ ${factor}×`,
  met: ours / theirs <= factor,
});

export const withinMs = (margin) => (ours, theirs) => ({
  result: `${ours < theirs ? "" : "+"}${rounded(ours - theirs)} ms`,
  target: `≤ +${margin} ms`,
  met: ours - theirs <= margin,
});

export const none = (ours) => ({ target: "none", met: ours === 0 });

export const under = (limit, unit) => (ours) => ({ target: `< ${limit} ${unit}`, met: ours < limit });

/** `other` and `target` are optional. `charted` puts the line in the chart. */
export const line = ({ target, ...rest }) => ({ ...rest, ...target?.(rest.ours.median, rest.other?.median) });
