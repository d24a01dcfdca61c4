{
  const turner = document.querySelector(".turner");
  const { X, y, fisher } = JSON.parse(turner.querySelector("script").textContent);
  const input = turner.querySelector("input");
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const mean = (values) => sum(values) / values.length;
  const centre = [0, 1].map((j) => mean(X.map((row) => row[j])));
  const rows = X.map(([a, b]) => [a - centre[0], b - centre[1]]);
  const unit = (degrees) => [Math.cos, Math.sin].map((f) => f((degrees * Math.PI) / 180));
  const projected = (degrees) => rows.map(([a, b]) => a * unit(degrees)[0] + b * unit(degrees)[1]);
  const criterion = (degrees) => {
    const classes = [0, 1].map((k) => projected(degrees).filter((_, i) => y[i] === k));
    const within = sum(classes.flatMap((z) => z.map((value) => (value - mean(z)) ** 2)));
    return (mean(classes[1]) - mean(classes[0])) ** 2 / within;
  };

  const colours = ["#e69f00", "#009e73"];
  const mark = (x, height, k) => k
    ? `<path d="M${x} ${height - 3.5}l3.3 6h-6.6z" fill="${colours[k]}" opacity=".75"/>`
    : `<circle cx="${x}" cy="${height}" r="2.8" fill="${colours[k]}" opacity=".75"/>`;
  const line = (x1, y1, x2, y2, look) => `<path d="M${x1} ${y1}L${x2} ${y2}" ${look}/>`;
  const text = (x, height, words, anchor = "start") => `<text x="${x}" y="${height}" text-anchor="${anchor}">${words}</text>`;
  const onPlane = ([a, b]) => [200 + 50 * a, 140 - 50 * b];
  const onCurve = (degrees) => [30 + (340 * degrees) / 180, 480 - (65 * criterion(degrees)) / criterion(fisher)];
  const curve = Array.from({ length: 181 }, (_, degrees) => onCurve(degrees)).join(" ");
  const faint = 'stroke="#888" stroke-opacity=".35"';

  const show = () => {
    const degrees = input.valueAsNumber;
    const z = projected(degrees);
    const along = (length) => onPlane(unit(degrees).map((each) => each * length));
    turner.querySelector("output").textContent = `${Math.round(degrees)}°, J = ${criterion(degrees).toFixed(3)}`;
    turner.querySelector("svg").innerHTML = [
      text(395, 268, "sepal length →", "end"),
      text(5, 14, "↑ petal length"),
      ...rows.map((row, i) => line(...onPlane(row), ...along(z[i]), faint)),
      line(...along(-2.7), ...along(2.7), 'stroke="var(--blue)" stroke-width="2"'),
      ...rows.map((row, i) => mark(...onPlane(row), y[i])),
      text(5, 300, "The rows along the blue line"),
      text(5, 326, "versicolor"),
      text(5, 358, "virginica"),
      ...z.map((value, i) => mark(235 + 60 * value, 314 + 32 * y[i] + 4 * (i % 5), y[i])),
      text(5, 398, "The criterion J, by angle"),
      line(30, 480, 370, 480, 'stroke="#888"'),
      `<polyline points="${curve}" fill="none" stroke="#888" stroke-width="1.5"/>`,
      `<circle cx="${onCurve(degrees)[0]}" cy="${onCurve(degrees)[1]}" r="5" fill="var(--blue)"/>`,
      ...[0, 90, 180].map((each) => text(onCurve(each)[0], 496, `${each}°`, "middle")),
    ].join("");
  };
  input.addEventListener("input", show);
  turner.querySelector("button").addEventListener("click", () => {
    input.value = fisher;
    show();
  });
  show();
  turner.hidden = false;
}
