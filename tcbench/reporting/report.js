// The page reads without this script. It adds names to points, highlighting and the budget form.

const near = (a, b, gap) =>
  a.left - gap < b.right && b.left < a.right + gap && a.top < b.bottom && b.top < a.bottom;
const PLACES = [
  ["start", 12, 4], ["end", -12, 4], ["start", 7, -11], ["end", -7, -11], ["start", 7, 19], ["end", -7, 19],
];

// Put each point's name in the first free place around it; a crowded point keeps only its number.
function namePoints(plot) {
  const frame = plot.getBoundingClientRect();
  const dots = [...plot.querySelectorAll("circle")].map((dot) => dot.getBoundingClientRect());
  const named = [];
  for (const [index, name] of plot.querySelectorAll(".name").entries()) {
    // A name right beside another point would be read as that point's.
    const taken = [...dots.filter((_, other) => other !== index), ...named];
    const fits = PLACES.some(([anchor, dx, dy]) => {
      name.setAttribute("text-anchor", anchor);
      name.setAttribute("dx", dx);
      name.setAttribute("dy", dy);
      const box = name.getBoundingClientRect();
      const inside = box.left >= frame.left && box.right <= frame.right && box.bottom <= frame.bottom;
      return inside && !taken.some((other) => near(box, other, 12));
    });
    name.setAttribute("visibility", fits ? "visible" : "hidden");
    if (fits) named.push(name.getBoundingClientRect());
  }
}
const resizing = new ResizeObserver((frames) => frames.forEach(({ target }) => namePoints(target.firstElementChild)));
document.querySelectorAll(".frame").forEach((frame) => resizing.observe(frame));

// Pointing at a model dims the others in that section's charts.
for (const section of document.querySelectorAll("section:has(.plot)")) {
  const highlight = (chosen) => {
    for (const mark of section.querySelectorAll(":is(.plot, .legend) [data-series]")) {
      mark.classList.toggle("dimmed", Boolean(chosen) && mark.dataset.series !== chosen);
    }
  };
  for (const type of ["pointerover", "focusin"]) {
    section.addEventListener(type, ({ target }) => highlight(target.closest("[data-series]")?.dataset.series));
  }
  for (const type of ["pointerleave", "focusout"]) section.addEventListener(type, () => highlight());
}

// The cards are already in order of preference, so the answer is the first that fits.
for (const budget of document.querySelectorAll(".budget")) {
  const [device, cost, size] = ["device", "cost", "size"].map((name) => budget.querySelector(`[name=${name}]`));
  const within = (figure, limit) => !limit.value || Number(figure) <= limit.valueAsNumber;
  const choose = () => {
    budget.querySelector(".unit").textContent = device.selectedOptions[0].dataset.unit;
    const cards = [...budget.querySelectorAll("[data-device]")];
    const best = cards.find(
      ({ dataset }) => dataset.device === device.value && within(dataset.cost, cost) && within(dataset.size, size),
    );
    for (const card of cards) card.hidden = card !== best;
    budget.querySelector(".nothing").hidden = Boolean(best);
  };
  budget.addEventListener("input", choose);
  budget.hidden = false;
  choose();
}
