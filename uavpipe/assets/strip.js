// Findings along a row or along the video, as stacked bars. A bar, when pressed, narrows the gallery to its stretch.

const MAX_BARS = 60;

class Strip {
  constructor({ column, unit, end, step }, colours, onChange) {
    Object.assign(this, { column, unit, colours, onChange, chosen: null });
    this.step = step * Math.max(Math.ceil(end / step / MAX_BARS), 1);
    this.count = Math.max(Math.ceil(end / this.step), 1);
    const ticks = [0, 0.5, 1].map((share) => this.label(share * this.count * this.step));
    byId("axis").append(...ticks.map((text) => element("span", {}, text)));
  }

  label(value) {
    return this.unit === "s" ? clock(value) : measure(value, "m");
  }

  barOf(finding) {
    const value = finding[this.column];
    return value === null ? -1 : Math.min(Math.floor(value / this.step), this.count - 1);
  }

  lets(finding) {
    return this.chosen === null || this.barOf(finding) === this.chosen;
  }

  draw(findings) {
    const bars = Array.from({ length: this.count }, () => []);
    for (const finding of findings) bars[this.barOf(finding)]?.push(finding);
    const most = Math.max(...bars.map((bar) => bar.length));
    byId("scale").textContent = `Findings in each ${measure(this.step, this.unit)}. The tallest bar has ${most}.`;
    byId("bars").replaceChildren(...bars.map((bar, number) => this.bar(bar, number, most)));
  }

  bar(findings, number, most) {
    const pieces = [...this.colours].map(([name, colour]) => {
      const count = findings.filter((finding) => finding.class_name === name).length;
      return count && element("span", { style: `height: ${(100 * count) / most}%; background: ${colour}` });
    });
    const title = `${this.label(number * this.step)} to ${this.label((number + 1) * this.step)}: ${findings.length}`;
    const onclick = () => {
      this.chosen = this.chosen === number ? null : number;
      this.onChange();
      byId("bars").children[number].focus();
    };
    return element("button", { title, ariaPressed: String(this.chosen === number), onclick }, ...pieces);
  }
}
