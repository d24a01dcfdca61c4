for (const slider of document.querySelectorAll(".slider")) {
  const stops = JSON.parse(slider.querySelector("script").textContent);
  const input = slider.querySelector("input");
  const show = () => {
    const stop = stops[input.valueAsNumber];
    slider.querySelector("output").textContent = stop.lam;
    slider.querySelector(".prior-text span").textContent = stop.prior;
    input.setAttribute("aria-valuetext", `lam = ${stop.lam}`);
    slider.querySelectorAll(".row.term").forEach((row, place) => {
      const { text, at, prior } = stop.rows[place];
      const part = (selector) => row.querySelector(selector);
      part(".estimate").style.left = `${at.estimate}%`;
      part(".mean").style.left = `${at.mean}%`;
      part(".interval").style.left = `${at.lower}%`;
      part(".interval").style.width = `${at.upper - at.lower}%`;
      part(".key-estimate").textContent = text.estimate;
      part(".key-posterior").textContent = `${text.lower} to ${text.upper}`;
      const curve = prior.map((height, x) => `${(100 * x) / (prior.length - 1)},${100 - height}`);
      part("polygon").setAttribute("points", `0,100 ${curve.join(" ")} 100,100`);
    });
  };
  input.addEventListener("input", show);
  show();
  slider.hidden = false;
}
